"""Which points of a sparse cloud can be seen from outside, with no mesh to cast rays at."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import kernel
from advshape.geometry.mesh import Floats


@kernel
def depths_behind(points: NDArray[np.floating], views: Floats, pixels: int) -> Floats:
    """[views, points]: how far each point of a unit-sphere cloud lies behind the front of a depth buffer."""
    behind = np.empty((len(views), len(points)))
    pixel = np.empty(len(points), np.int64)
    for view in range(len(views)):
        a, b, c = views[view, 0], views[view, 1], views[view, 2]
        flat = np.hypot(a, b)
        depth = behind[view]
        front = np.full(pixels * pixels, -np.inf)
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            across = (a * y - b * x) / flat
            upward = z * flat - c * (a * x + b * y) / flat
            column = min(max(int((across + 1) * pixels / 2), 0), pixels - 1)
            row = min(max(int((upward + 1) * pixels / 2), 0), pixels - 1)
            pixel[i] = row * pixels + column
            depth[i] = a * x + b * y + c * z
            front[pixel[i]] = max(front[pixel[i]], depth[i])
        for i in range(len(points)):
            depth[i] = front[pixel[i]] - depth[i]
    return behind
