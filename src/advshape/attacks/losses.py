"""Penalties that keep moved points on a plausible surface. Each maps [batch, points, 3] to [batch]."""

from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest


def chamfer_sum(points: Tensor, original: Tensor, backend: Backend) -> Tensor:
    """The sum of each point's squared distance to its nearest original point."""
    partners = take(original, nearest(points, original, 1, backend)[..., 0])
    return (points - partners).square().sum((1, 2))


def outlier_spacing_sum(points: Tensor, among: Tensor, neighbours: int, sigmas: float, backend: Backend) -> Tensor:
    """The paper's kNN term: mean squared distances to neighbours, summed where they are `sigmas` above the mean.

    Each of `points` is also one of `among`, and is not its own neighbour.
    """
    others = take(among, nearest(points, among, neighbours + 1, backend)[..., 1:])
    spacing = (others - points[:, :, None]).square().flatten(2).sum(2) / neighbours
    fixed = spacing.detach()
    return (spacing * (fixed > fixed.mean(1, keepdim=True) + sigmas * fixed.std(1, keepdim=True))).sum(1)
