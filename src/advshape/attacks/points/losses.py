"""Penalties that keep moved points on a plausible surface. Clouds are [batch, points, 3]."""

from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest
from advshape.kernels.shifts import dots
from advshape.kernels.spacing import spacing_sum
from advshape.kernels.threads import for_each


def squared_to_nearest(points: Tensor, others: Tensor) -> Tensor:
    """[batch, points] squared distances to the nearest of `others`."""
    return (points - take(others, nearest(points, others, 1, Backend.EXACT)[..., 0])).square().sum(2)


def curvature(points: Tensor, normals: Tensor, neighbours: int) -> Tensor:
    """[batch, points]: how far, on average, the directions to a point's neighbours leave its tangent plane."""
    spokes = take(points, nearest(points, points, neighbours + 1, Backend.EXACT)[..., 1:]) - points[:, :, None]
    return (dots(spokes, normals[:, :, None]).abs() * (dots(spokes, spokes) + 1e-12).rsqrt()).mean((2, 3))


def chamfer_and_smoothing(
    points: Tensor, original: Tensor, among: Tensor, neighbours: int, sigmas: float, backend: Backend
) -> tuple[Tensor, Tensor]:
    """The paper's two penalties, each [batch] and summed over `points`, which are also among `among`.

    Chamfer is the squared distance to the nearest original point. The kNN term is the mean squared distance to
    neighbours, where it is `sigmas` standard deviations above the mean.
    """
    searches = (original, 1), (among, neighbours + 1)
    each = for_each if points.is_cpu else lambda work, count: [*map(work, range(count))]
    partners, others = each(lambda i: nearest(points, *searches[i], backend), 2)
    return spacing_sum(points, original, partners, None), spacing_sum(points, among, others[..., 1:], sigmas)
