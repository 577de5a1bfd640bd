"""A cubic B-spline field of three-vectors on a grid, and its gradient. Arrays of controls come flattened."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import inlined, kernel

Floats = NDArray[np.float32]
Size = tuple[int, int, int]


@inlined
def _basis(place: float, size: int) -> tuple[int, tuple[float, float, float, float]]:
    """The first of the four nodes around `place`, and their weights."""
    node = min(max(int(place), 1), size - 3)
    t = np.float64(place) - node
    s = 1 - t
    return node - 1, (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)


@kernel
def transfer(places: Floats, size: Size, controls: Floats, values: Floats, backward: bool) -> None:
    """Fill `values` from `controls` or, going backward, add to `controls` what `values` hands back."""
    for point in range(len(places)):
        if backward and values[point, 0] == 0 and values[point, 1] == 0 and values[point, 2] == 0:
            continue
        i, along_x = _basis(places[point, 0], size[0])
        j, along_y = _basis(places[point, 1], size[1])
        k, along_z = _basis(places[point, 2], size[2])
        x, y, z = np.float64(values[point, 0]), np.float64(values[point, 1]), np.float64(values[point, 2])
        for a in range(4):
            for b in range(4):
                start = 3 * (((i + a) * size[1] + j + b) * size[2] + k)
                for c in range(4):
                    weight, at = along_x[a] * along_y[b] * along_z[c], start + 3 * c
                    at_x, at_y, at_z = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2)
                    if backward:
                        controls[at_x] += weight * x
                        controls[at_y] += weight * y
                        controls[at_z] += weight * z
                    else:
                        x, y, z = x + weight * controls[at_x], y + weight * controls[at_y], z + weight * controls[at_z]
        if not backward:
            values[point, 0], values[point, 1], values[point, 2] = x, y, z
