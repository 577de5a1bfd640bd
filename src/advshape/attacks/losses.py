"""Penalties that keep moved points on a plausible surface. Clouds are [batch, points, 3]."""

from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest
from advshape.kernels.spacing import spacing_sum


def squared_to_nearest(points: Tensor, others: Tensor) -> Tensor:
    """[batch, points] squared distances to the nearest of `others`."""
    return (points - take(others, nearest(points, others, 1, Backend.EXACT)[..., 0])).square().sum(2)


def chamfer_sum(points: Tensor, original: Tensor, backend: Backend) -> Tensor:
    """The sum of each point's squared distance to its nearest original point."""
    return spacing_sum(points, original, nearest(points, original, 1, backend), None, backend)


def outlier_spacing_sum(points: Tensor, among: Tensor, neighbours: int, sigmas: float, backend: Backend) -> Tensor:
    """The paper's kNN term: mean squared distances to neighbours, summed where they are `sigmas` above the mean.

    Each of `points` is also one of `among`, and is not its own neighbour.
    """
    return spacing_sum(points, among, nearest(points, among, neighbours + 1, backend)[..., 1:], sigmas, backend)
