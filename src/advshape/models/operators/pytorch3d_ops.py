"""`pytorch3d.ops`. `lengths` count the points of each cloud that are not padding."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from advshape.kernels.grouping import take
from advshape.models.operators import searches

_EXACTLY = "donot_use_mm_for_euclid_dist"


class Neighbours(NamedTuple):
    dists: Tensor
    idx: Tensor
    knn: Tensor | None


def masked_gather(points: Tensor, idx: Tensor) -> Tensor:
    """An index of -1 gives zeros."""
    return take(points, idx.clamp(min=0)).masked_fill(idx[..., None] < 0, 0)


def knn_gather(x: Tensor, idx: Tensor, lengths: Tensor | None = None) -> Tensor:
    is_real = _within(lengths, x, idx.shape[2])[:, None]
    return masked_gather(x, idx.where(is_real, -1))


def knn_points(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    norm: int = 2,
    K: int = 1,
    version: int = -1,
    return_nn: bool = False,
    return_sorted: bool = True,
) -> Neighbours:
    """Squared distances for norm 2. Missing neighbours have distance 0 and index 0."""
    count = min(K, p2.shape[1])
    if norm == 2 and lengths2 is None:
        distances, index = searches.nearest(p1, p2, count)
    else:
        table = torch.cdist(p1.detach(), p2.detach(), norm, _EXACTLY)
        index = table.where(_within(lengths2, p2)[:, None], torch.inf).topk(count, largest=False).indices
        distances = (take(p2, index) - p1[:, :, None]).abs().pow(norm).sum(-1)
    is_real = _within(lengths1, p1)[..., None] & _within(lengths2, p2, K)[:, None]
    distances, index = (pad(each, (0, K - count)).where(is_real, 0) for each in (distances, index))
    return Neighbours(distances, index, knn_gather(p2, index, lengths2) if return_nn else None)


def ball_query(
    p1: Tensor,
    p2: Tensor,
    lengths1: Tensor | None = None,
    lengths2: Tensor | None = None,
    K: int = 500,
    radius: float = 0.2,
    return_nn: bool = True,
    skip_points_outside_cube: bool = False,
) -> Neighbours:
    """The first K points inside, by index. Missing neighbours have distance 0 and index -1."""
    index = searches.in_ball(p2, p1, radius, K)
    squares = (take(p2, index) - p1[:, :, None]).square().sum(-1)
    is_new = pad(index.diff(dim=2) > 0, (1, 0), value=True)
    is_real = is_new & (squares < radius**2) & _within(lengths1, p1)[..., None]
    if lengths2 is not None:
        is_real &= index < lengths2[:, None, None]
    index = index.where(is_real, -1)
    return Neighbours(squares.where(is_real, 0), index, masked_gather(p2, index) if return_nn else None)


def sample_farthest_points(
    points: Tensor, lengths: Tensor | None = None, K: Any = 50, random_start_point: bool = False
) -> tuple[Tensor, Tensor]:
    """The points and their indices. Missing ones are zeros, with index -1."""
    is_real = _within(lengths, points)
    sizes = is_real.sum(1)
    counts = torch.as_tensor(K, device=points.device).expand(len(points))
    starts = torch.rand(len(points)).to(points.device) * sizes / points.shape[1] if random_start_point else None
    # Padding becomes copies of the first point, which win no tie with it.
    index = searches.farthest(points.where(is_real[..., None], points[:, :1]), int(counts.max()), starts)
    index = index.where(_within(counts.minimum(sizes), points, index.shape[1]), -1)
    return masked_gather(points, index), index


def _within(lengths: Tensor | None, clouds: Tensor, slots: int | None = None) -> Tensor:
    """[batch, slots]: whether each slot comes before its cloud's length."""
    if lengths is None:
        lengths = torch.full((len(clouds),), clouds.shape[1], device=clouds.device)
    return torch.arange(clouds.shape[1] if slots is None else slots, device=clouds.device) < lengths[:, None]
