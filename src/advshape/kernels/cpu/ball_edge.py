"""Turns the gradient for points into the gradient for the surface that they were drawn from."""

import numpy as np

from advshape.compiled import helper
from advshape.kernels.cpu.lanes import fma, load, splat, total
from advshape.kernels.cpu.matrices import Matrix
from advshape.kernels.cpu.pool_forward import Cloud, position_term
from advshape.kernels.cpu.vector_ir import WIDTH

EDGE_START, EDGE_FULL = 0.6, 0.95
"""The shares of a ball's radius between which a member comes to count as on its edge."""


@helper
def slide_along_ball(
    cloud: Cloud,
    group: int,
    radius: float,
    points: Matrix,
    d_first: Matrix,
    position: Matrix,
    d_xyz: Matrix,
    d_centres: Matrix,
) -> None:
    """Cancel the radial gradient of members near the ball's edge.

    A surface goes on past the edge, so a point pushed outward is just replaced by the next one in.
    The exact gradient promises a gain there that no resampling keeps.
    """
    for row in range(len(points)):
        point, squared = points[row], 0.0
        for axis in range(3):
            squared += (cloud.xyz[point, axis] - cloud.centres[group, axis]) ** 2
        share = min((np.sqrt(squared) / radius - EDGE_START) / (EDGE_FULL - EDGE_START), 1.0)
        if share <= 0:
            continue
        sums = splat(0)
        for column in range(0, position.shape[1], WIDTH):
            term = position_term(cloud.xyz, point, position, column) - position_term(
                cloud.centres, group, position, column
            )
            sums = fma(term, load(d_first, row, column), sums)
        for axis in range(3):
            radial = share * total(sums) / squared * (cloud.xyz[point, axis] - cloud.centres[group, axis])
            d_xyz[point, axis] -= radial
            d_centres[group, axis] += radial
