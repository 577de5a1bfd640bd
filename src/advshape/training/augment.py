"""Random variations of a training cloud."""

import numpy as np
from numpy.typing import NDArray

from advshape.geometry.axes import spread_directions, turns
from advshape.sensing.visible import Visible

Points = NDArray[np.float32]
_ALL_AROUND = Visible(spread_directions(18))
_FROM_ABOVE = Visible(spread_directions(14, lowest=0.0))


def _in_unit_sphere(points: Points) -> Points:
    centred = points - np.full(len(points), 1 / len(points), np.float32) @ points
    return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred).max())


def augmented(points: Points, count: int, outer_share: float, rng: np.random.Generator, turning: bool = True) -> Points:
    """`count` points of a Z-up cloud: stretched, turned to a random heading, jittered and normalised.

    Training sets include surfaces inside the object, which no scan has. So with probability
    `outer_share` only points seen from outside are kept, and in half of those cases only from above.
    """
    stretch = np.exp(rng.uniform(-0.15, 0.15, (3, 1))).astype(np.float32)
    points = points @ (stretch * turns(rng.uniform(0, 2 * np.pi if turning else 0)))
    if rng.random() < outer_share:
        outer = (_FROM_ABOVE if rng.random() < 0.5 else _ALL_AROUND).is_seen(_in_unit_sphere(points))
        points = points[outer] if outer.sum() >= count // 4 else points
    points = _in_unit_sphere(points[np.resize(rng.permutation(len(points)), count)])
    return _in_unit_sphere(points + rng.standard_normal(points.shape, np.float32) * rng.uniform(0, 0.008))
