"""The pooled MLP on a GPU. It avoids convolutions, which PyTorch rounds to 10 bits there by default."""

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.cuda.support import has_bfloat16
from advshape.kernels.grouping import take

if TYPE_CHECKING:
    from advshape.kernels.pooled_mlp import Layers

_WIDEST_FUSED, _LEAST_WIDTH, _LARGEST_PIECE, _LEAST_PIECE = 128, 64, 64, 16


def pooled_mlp(offsets: Tensor, features: Tensor, members: Tensor, layers: "Layers", backend: Backend) -> Tensor:
    """[batch, groups, outputs] from [batch, groups, size, 3] offsets of the `members` from their centres."""
    terms = F.linear(features, layers.feature) if features.shape[2] else None
    precision = torch.bfloat16 if backend.allows_16_bits and has_bfloat16(offsets.device) else offsets.dtype
    can_fuse = max(layers.middle.shape) <= _WIDEST_FUSED and not any(weight.requires_grad for weight in layers)
    # In float32 the fused kernels run out of registers, and gain nothing.
    if can_fuse and backend.allows_16_bits and backend.uses_triton_for(offsets):
        return fused(offsets, terms, members, layers, precision)
    rows = F.linear(offsets, layers.position, layers.first_bias)
    rows = (rows if terms is None else rows + take(terms, members)).to(precision).relu()
    rows = F.linear(rows, layers.middle.to(precision), layers.middle_bias.to(precision)).relu()
    return F.linear(rows, layers.last.to(precision)).max(2).values.to(offsets.dtype)


def fused(offsets: Tensor, terms: Tensor | None, members: Tensor, layers: "Layers", precision: torch.dtype) -> Tensor:
    """Widths are padded with zeros, and groups are cut into pieces of a size that the kernel takes."""
    from advshape.kernels.cuda.fused import Fused

    (batch, groups, size), outputs = members.shape, len(layers.last)
    piece = min(_power_of_two(size, _LEAST_PIECE), _LARGEST_PIECE)
    if size % piece:
        slots = torch.arange(size + -size % piece, device=members.device) % size
        offsets, members = offsets[:, :, slots], members[:, :, slots]
    first, middle, last = (_power_of_two(width, _LEAST_WIDTH) for width in (*layers.middle.T.shape, outputs))
    if terms is not None:
        members = members + terms.shape[1] * torch.arange(batch, device=members.device)[:, None, None]
        terms = _padded(terms.flatten(0, 1), batch * terms.shape[1], first)
    pooled = Fused.apply(
        offsets.contiguous().view(-1, piece, 3),
        terms,
        members.reshape(-1, piece),
        _padded(layers.position, first, 3),
        _padded(layers.first_bias[:, None], first, 1),
        _padded(layers.middle.to(precision), middle, first),
        _padded(layers.middle_bias[:, None], middle, 1),
        _padded(layers.last.to(precision), last, middle),
    ).view(batch, groups, -1, last)[..., :outputs]
    return pooled.max(2).values if size > piece else pooled.squeeze(2)


def _power_of_two(count: int, least: int) -> int:
    return max(1 << (count - 1).bit_length(), least)


def _padded(matrix: Tensor, rows: int, columns: int) -> Tensor:
    missing = 0, columns - matrix.shape[1], 0, rows - len(matrix)
    return F.pad(matrix, missing) if any(missing) else matrix.contiguous()
