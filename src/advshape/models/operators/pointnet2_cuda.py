"""The compiled `pointnet2_cuda`. Each call takes sizes, then its inputs, then the tensors to fill."""

from typing import Any

from torch import Tensor

from advshape.models.operators import pointnet2_utils, searches


def scattered(upstream: Tensor, index: Tensor, points: int) -> Tensor:
    """The gradient of gathering."""
    flat = upstream.flatten(2)
    sums = flat.new_zeros(*flat.shape[:2], points)
    return sums.scatter_add_(2, index.long().flatten(1)[:, None].expand_as(flat), flat)


def furthest_point_sampling_wrapper(b: int, n: int, count: int, xyz: Tensor, scratch: Tensor, out: Tensor) -> None:
    """Unlike `pointnet2_ops`, it also samples points at the origin."""
    out.copy_(searches.farthest(xyz, count))


def gather_points_wrapper(*arguments: Any) -> None:
    features, index, out = arguments[-3:]
    out.copy_(pointnet2_utils.gather_operation(features, index))


def gather_points_grad_wrapper(*arguments: Any) -> None:
    upstream, index, out = arguments[-3:]
    out.add_(scattered(upstream, index, out.shape[2]))


group_points_wrapper = gather_points_wrapper
group_points_grad_wrapper = gather_points_grad_wrapper


def ball_query_wrapper(*arguments: Any) -> None:
    radius, size, centres, xyz, out = arguments[-5:]
    out.copy_(searches.in_ball(xyz, centres, radius, size))


def knn_wrapper(*arguments: Any) -> None:
    queries, points, squares, index = arguments[-4:]
    for out, found in zip((squares, index), searches.nearest(queries, points, index.shape[2]), strict=True):
        out.copy_(found)


three_nn_wrapper = knn_wrapper


def three_interpolate_wrapper(*arguments: Any) -> None:
    *inputs, out = arguments[-4:]
    out.copy_(pointnet2_utils.three_interpolate(*inputs))


def three_interpolate_grad_wrapper(*arguments: Any) -> None:
    upstream, index, weight, out = arguments[-4:]
    out.add_(scattered(upstream[..., None] * weight[:, None], index, out.shape[2]))
