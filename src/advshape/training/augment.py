"""Random variations of a training cloud."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from advshape.corruptions.kinds import KINDS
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


def corrupted(points: Points, count: int, rng: np.random.Generator) -> Points:
    """`count` points of a unit-sphere cloud, after a random corruption at a random severity."""
    corrupt = list(KINDS.values())[rng.integers(len(KINDS))]
    points = corrupt(points, int(rng.integers(1, 6)), rng).astype(np.float32)
    return points[np.resize(rng.permutation(len(points)), count)]


def mixed(clouds: Tensor, targets: Tensor, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """PointCutMix-R (Zhang et al., 2022): the first `count` clouds take a random share of the next one's points."""
    shares = rng.random((count, 1), np.float32)
    is_taken = torch.from_numpy(rng.random((count, clouds.shape[1])) < shares).to(clouds.device)
    points = torch.where(is_taken[..., None], clouds.roll(-1, 0)[:count], clouds[:count])
    blended = targets[:count].lerp(targets.roll(-1, 0)[:count], torch.from_numpy(shares).to(targets.device))
    return torch.cat([points, clouds[count:]]), torch.cat([blended, targets[count:]])
