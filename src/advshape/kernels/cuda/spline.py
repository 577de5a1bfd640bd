"""A cubic B-spline field of three-vectors on a grid, and its gradient."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_POINTS_PER_PROGRAM = 16


@triton.jit
def _basis(places: tl.tensor, corners: tl.tensor, size: tl.tensor) -> tl.tuple:
    """Along one axis: the nodes around [points, 1] places, at [1, 64] offsets from 0 to 3, and their weights."""
    nodes = tl.minimum(tl.maximum(places.to(tl.int32), 1), size - 3) - 1 + corners
    gap = tl.abs(places - nodes)
    far, near = 2 - gap, tl.maximum(1 - gap, 0.0)
    return nodes, (far * far * far - 4 * near * near * near) / 6


@triton.jit(do_not_specialize=["count", "size_x", "size_y", "size_z"])
def _transfer(
    places: tl.tensor,
    controls: tl.tensor,
    values: tl.tensor,
    count: tl.tensor,
    size_x: tl.tensor,
    size_y: tl.tensor,
    size_z: tl.tensor,
    backward: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    valid, corners = rows < count, tl.arange(0, 64)[None, :]
    i, along_x = _basis(tl.load(places + 3 * rows, valid, 1.0), corners // 16, size_x)
    j, along_y = _basis(tl.load(places + 3 * rows + 1, valid, 1.0), corners // 4 % 4, size_y)
    k, along_z = _basis(tl.load(places + 3 * rows + 2, valid, 1.0), corners % 4, size_z)
    nodes, weights = controls + 3 * ((i * size_y + j) * size_z + k), along_x * along_y * along_z
    for axis in tl.static_range(3):
        if backward:
            upstream = tl.load(values + 3 * rows + axis, valid, 0.0)
            tl.atomic_add(nodes + axis, weights * upstream, weights * upstream != 0, sem="relaxed")
        else:
            tl.store(values + 3 * rows + axis, tl.sum(weights * tl.load(nodes + axis), 1, keep_dims=True), valid)


def transfer(places: Tensor, controls: Tensor, values: Tensor, backward: bool) -> None:
    """Fill `values` from `controls` or, going backward, add to `controls` what `values` hands back."""
    with torch.cuda.device_of(places):
        _transfer[(triton.cdiv(len(places), _POINTS_PER_PROGRAM),)](
            places, controls, values, len(places), *controls.shape[:3], backward, _POINTS_PER_PROGRAM
        )
