"""Euler steps through a cubic B-spline velocity field, and their gradient."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import inlined, kernel

Floats = NDArray[np.float32]
Four = tuple[float, float, float, float]


@inlined
def _basis(place: float, size: int) -> tuple[int, Four, Four]:
    """The first of the four nodes around `place`, their weights, and the weights' slopes."""
    node = min(max(int(place), 1), size - 3)
    t = np.float64(place) - node
    s = 1 - t
    weights = s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6
    return node - 1, weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@inlined
def _along_z(field: Floats, start: int, weights: Four) -> float:
    """A weighted sum of one component of four neighbouring nodes, in the flattened field."""
    at, stride = np.uint64(start), np.uint64(3)
    near = weights[0] * field[at] + weights[1] * field[at + stride]
    return near + (weights[2] * field[at + stride + stride] + weights[3] * field[at + stride + stride + stride])


@kernel
def advance(field: Floats, shape: tuple[int, int, int], path: Floats) -> None:
    """Fill `path[1:]` from the [points, 3] in `path[0]`. Places and the flattened field's steps are in cells."""
    for step in range(len(path) - 1):
        for point in range(path.shape[1]):
            x, y, z = (
                np.float64(path[step, point, 0]),
                np.float64(path[step, point, 1]),
                np.float64(path[step, point, 2]),
            )
            (i, wx, _), (j, wy, _), (k, wz, _) = _basis(x, shape[0]), _basis(y, shape[1]), _basis(z, shape[2])
            for a in range(4):
                for b in range(4):
                    start, weight = 3 * (((i + a) * shape[1] + j + b) * shape[2] + k), wx[a] * wy[b]
                    x += weight * _along_z(field, start, wz)
                    y += weight * _along_z(field, start + 1, wz)
                    z += weight * _along_z(field, start + 2, wz)
            path[step + 1, point, 0], path[step + 1, point, 1], path[step + 1, point, 2] = x, y, z


@kernel
def pull_back(field: Floats, shape: tuple[int, int, int], path: Floats, upstream: Floats, d_field: Floats) -> None:
    """Add to `d_field` the gradient that comes from `upstream` at the path's end."""
    for point in range(path.shape[1]):
        gx, gy, gz = np.float64(upstream[point, 0]), np.float64(upstream[point, 1]), np.float64(upstream[point, 2])
        if gx == 0 and gy == 0 and gz == 0:
            continue
        for step in range(len(path) - 2, -1, -1):
            i, wx, sx = _basis(path[step, point, 0], shape[0])
            j, wy, sy = _basis(path[step, point, 1], shape[1])
            k, wz, sz = _basis(path[step, point, 2], shape[2])
            dx = dy = dz = 0.0
            for a in range(4):
                for b in range(4):
                    start, level, slope = 3 * (((i + a) * shape[1] + j + b) * shape[2] + k), 0.0, 0.0
                    for c in range(4):
                        x, y, z = np.uint64(start + 3 * c), np.uint64(start + 3 * c + 1), np.uint64(start + 3 * c + 2)
                        along, weight = gx * field[x] + gy * field[y] + gz * field[z], wx[a] * wy[b] * wz[c]
                        level, slope = level + wz[c] * along, slope + sz[c] * along
                        d_field[x] += weight * gx
                        d_field[y] += weight * gy
                        d_field[z] += weight * gz
                    dx, dy, dz = dx + sx[a] * wy[b] * level, dy + wx[a] * sy[b] * level, dz + wx[a] * wy[b] * slope
            gx, gy, gz = gx + dx, gy + dy, gz + dz
