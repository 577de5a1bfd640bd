"""Distances on a grid, all in units of its cells: to a triangle soup, and to the space outside it."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import inlined, kernel
from advshape.geometry.mesh import Floats, Indices
from advshape.geometry.vectors import Vector, cross, dot, minus, normalised, row

Field = NDArray[np.float32]


@inlined
def _squared_to_segment(offset: Vector, edge: Vector) -> float:
    along = min(max(dot(offset, edge) / (dot(edge, edge) + 1e-30), 0.0), 1.0)
    return dot(offset, offset) - along * (2 * dot(offset, edge) - along * dot(edge, edge))


@inlined
def _span(a: float, b: float, c: float, reach: float, size: int) -> range:
    return range(max(int(min(a, b, c) - reach) + 1, 0), min(int(max(a, b, c) + reach) + 1, size))


@kernel
def lower_to_triangles(vertices: Floats, faces: Indices, reach: float, squared: Field) -> None:
    """Lower `squared` to each node's squared distance from the triangles, where that is within `reach`."""
    for face in range(len(faces)):
        a, b, c = row(vertices, faces[face, 0]), row(vertices, faces[face, 1]), row(vertices, faces[face, 2])
        ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
        normal = normalised(cross(ab, bc))
        out_ab, out_bc, out_ca = cross(ab, normal), cross(bc, normal), cross(ca, normal)
        far_ab, far_bc = reach * np.sqrt(dot(ab, ab)), reach * np.sqrt(dot(bc, bc))
        far_ca = reach * np.sqrt(dot(ca, ca))
        for x in _span(a[0], b[0], c[0], reach, squared.shape[0]):
            for y in _span(a[1], b[1], c[1], reach, squared.shape[1]):
                # Four half-spaces bound the column's useful part, so long slanted triangles stay cheap.
                base, column = (float(x), float(y), 0.0), _span(a[2], b[2], c[2], reach, squared.shape[2])
                low, high, height = float(column.start), column.stop - 1.0, dot(minus(base, a), normal)
                for slope, room in (
                    (normal[2], reach - height),
                    (-normal[2], reach + height),
                    (out_ab[2], far_ab - dot(minus(base, a), out_ab)),
                    (out_bc[2], far_bc - dot(minus(base, b), out_bc)),
                    (out_ca[2], far_ca - dot(minus(base, c), out_ca)),
                ):
                    if slope > 0:
                        high = min(high, room / slope)
                    elif slope < 0:
                        low = max(low, room / slope)
                    elif room < 0:
                        high = -1.0
                if low > high:
                    continue
                for z in range(int(np.ceil(low)), int(high) + 1):
                    node = float(x), float(y), float(z)
                    from_a, from_b, from_c = minus(node, a), minus(node, b), minus(node, c)
                    distance = dot(from_a, normal) ** 2
                    if distance >= squared[x, y, z]:
                        continue
                    if max(dot(from_a, out_ab), dot(from_b, out_bc), dot(from_c, out_ca)) >= 0:
                        distance = min(
                            _squared_to_segment(from_a, ab),
                            _squared_to_segment(from_b, bc),
                            _squared_to_segment(from_c, ca),
                        )
                    squared[x, y, z] = min(squared[x, y, z], max(distance, 0.0))


@kernel
def carve(distance: Field, rim: Indices, offsets: Field, signed: Field) -> None:
    """Raise `signed` to the depth of each node inside the empty ball around each of the `rim` nodes.

    `offsets` is a cube of distances from its middle. No ball's cube may leave the grid.
    """
    size = len(offsets)
    for node in range(len(rim)):
        x, y, z = rim[node, 0], rim[node, 1], rim[node, 2]
        radius = distance[x, y, z]
        for i in range(size):
            for j in range(size):
                column, start = signed[x + i - size // 2, y + j - size // 2], z - size // 2
                for k in range(size):
                    column[np.uint64(start + k)] = max(column[np.uint64(start + k)], radius - offsets[i, j, k])
