"""Random variations of a training cloud."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import kernel
from advshape.geometry.axes import spread_directions, turns

Points = NDArray[np.float32]
_ALL_AROUND, _FROM_ABOVE = spread_directions(18), spread_directions(14, lowest=0.0)


@kernel
def _times_seen(points: Points, views: NDArray[np.float64]) -> NDArray[np.int64]:
    """From how many directions each point is in front, by a depth buffer coarse enough for a sparse cloud."""
    pixels, tolerance = 20, 0.05
    seen, pixel, depth = np.zeros(len(points), np.int64), np.empty(len(points), np.int64), np.empty(len(points))
    for view in range(len(views)):
        a, b, c = views[view, 0], views[view, 1], views[view, 2]
        flat = np.hypot(a, b)
        front = np.full(pixels * pixels, -np.inf)
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            across, upward = (a * y - b * x) / flat, z * flat - c * (a * x + b * y) / flat
            column = min(max(int((across + 1) * pixels / 2), 0), pixels - 1)
            row = min(max(int((upward + 1) * pixels / 2), 0), pixels - 1)
            pixel[i], depth[i] = row * pixels + column, a * x + b * y + c * z
            front[pixel[i]] = max(front[pixel[i]], depth[i])
        for i in range(len(points)):
            seen[i] += depth[i] > front[pixel[i]] - tolerance
    return seen


def _in_unit_sphere(points: Points) -> Points:
    centred = points - np.full(len(points), 1 / len(points), np.float32) @ points
    return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred).max())


def augmented(points: Points, count: int, outer_share: float, rng: np.random.Generator, turning: bool = True) -> Points:
    """`count` points of a Z-up cloud: stretched, turned to a random heading, jittered and normalised.

    Training sets include surfaces inside the object, which no scan has. So with probability
    `outer_share` only points seen from outside are kept, and in half of those cases only from above.
    """
    stretch = np.exp(rng.uniform(-0.15, 0.15, (3, 1))).astype(np.float32)
    points = points @ (stretch * turns(turning * rng.uniform(0, 2 * np.pi)))
    if rng.random() < outer_share:
        outer = _times_seen(_in_unit_sphere(points), _FROM_ABOVE if rng.random() < 0.5 else _ALL_AROUND) >= 2
        points = points[outer] if outer.sum() >= count // 4 else points
    points = _in_unit_sphere(points[np.resize(rng.permutation(len(points)), count)])
    return _in_unit_sphere(points + rng.standard_normal(points.shape, np.float32) * rng.uniform(0, 0.008))
