"""The paper's limits on each point's shift. Arrays of three-vectors come flattened, so that the loop vectorises."""

import numpy as np

from advshape.compiled import kernel
from advshape.kernels.cpu.matrices import Matrix


@kernel
def limit(shifts: Matrix, normals: Matrix, budget: float, reset: bool) -> None:
    zero, longest = np.float32(0), np.float32(budget)
    for point in range(len(shifts) // 3):
        at = 3 * point
        x, y, z = shifts[at], shifts[at + 1], shifts[at + 2]
        inward = min(x * normals[at] + y * normals[at + 1] + z * normals[at + 2], zero)
        x, y, z = x - inward * normals[at], y - inward * normals[at + 1], z - inward * normals[at + 2]
        scale = zero if reset & (inward < 0) else longest / max(np.sqrt(x * x + y * y + z * z), longest)
        shifts[at], shifts[at + 1], shifts[at + 2] = scale * x, scale * y, scale * z
