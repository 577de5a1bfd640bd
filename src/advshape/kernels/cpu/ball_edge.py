"""Turns the gradient for points into the gradient for the surface that they were drawn from."""

import numpy as np

from advshape.compiled import helper
from advshape.kernels.cpu.lanes import fma, load, splat, total
from advshape.kernels.cpu.matrices import Matrix
from advshape.kernels.cpu.pool_forward import Cloud, InputGradients
from advshape.kernels.cpu.vector_ir import WIDTH

EDGE_START, EDGE_FULL = 0.6, 0.95
"""The shares of a ball's radius between which a member comes to count as on its edge."""


@helper
def slide_along_ball(
    cloud: Cloud,
    group: int,
    radius: float,
    points: Matrix,
    count: int,
    d_first: Matrix,
    position: Matrix,
    d_inputs: InputGradients,
) -> None:
    """Cancel the radial gradient of members near the ball's edge.

    A surface goes on past the edge, so a point pushed outward is just replaced by the next one in.
    The exact gradient promises a gain there that no resampling keeps.
    """
    xyz, centre, d_xyz = cloud.xyz, cloud.centres[group], d_inputs.xyz
    d_x = d_y = d_z = 0.0
    for row in range(count):
        point = np.uint64(points[row])
        x, y, z = xyz[point, 0] - centre[0], xyz[point, 1] - centre[1], xyz[point, 2] - centre[2]
        squared = x * x + y * y + z * z
        share = (np.sqrt(squared) * (1 / radius) - EDGE_START) * (1 / (EDGE_FULL - EDGE_START))
        sums = splat(0)
        for column in range(0, position.shape[1], WIDTH):
            term = fma(splat(y), load(position, 1, column), splat(x) * load(position, 0, column))
            sums = fma(fma(splat(z), load(position, 2, column), term), load(d_first, row, column), sums)
        # Clamped, not skipped: which members are near the edge is too random to predict.
        radial = min(max(share, 0.0), 1.0) * total(sums) / (squared + 1e-30)
        d_xyz[point, 0] -= radial * x
        d_xyz[point, 1] -= radial * y
        d_xyz[point, 2] -= radial * z
        d_x, d_y, d_z = d_x + radial * x, d_y + radial * y, d_z + radial * z
    d_inputs.centres[group, 0] += d_x
    d_inputs.centres[group, 1] += d_y
    d_inputs.centres[group, 2] += d_z
