"""The compiled `_ext` under a repository's own copy of `pointnet2_utils`, which supplies the autograd functions.

Later versions return their results. The first fills arguments, as `pointnet2_cuda` does.
"""

from torch import Tensor

from advshape.models.operators import pointnet2_cuda, pointnet2_utils, searches

furthest_point_sampling = pointnet2_utils.furthest_point_sample
gather_points = pointnet2_utils.gather_operation
group_points = pointnet2_utils.gather_operation
three_interpolate = pointnet2_utils.three_interpolate
gather_points_grad = pointnet2_cuda.scattered
group_points_grad = pointnet2_cuda.scattered


def ball_query(centres: Tensor, xyz: Tensor, radius: float, size: int) -> Tensor:
    return pointnet2_utils.ball_query(radius, size, xyz, centres)


def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    squares, index = searches.nearest(unknown, known, 3)
    return squares, index.int()


def three_interpolate_grad(upstream: Tensor, index: Tensor, weight: Tensor, points: int) -> Tensor:
    return pointnet2_cuda.scattered(upstream[..., None] * weight[:, None], index, points)


def furthest_point_sampling_wrapper(b: int, n: int, count: int, xyz: Tensor, scratch: Tensor, out: Tensor) -> None:
    out.copy_(furthest_point_sampling(xyz, count))
