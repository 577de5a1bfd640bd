"""Three layers applied to every member of a group, then the maximum over the group."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import eight_bit
from advshape.kernels.cpu.ball_edge import EDGE_FULL, EDGE_START
from advshape.kernels.cpu.matrices import TILE, Matrix, as_matrix, padded
from advshape.kernels.cpu.pool_backward import (
    BackwardWeights,
    Learning,
    WeightGradients,
    backward,
)
from advshape.kernels.cpu.pool_forward import Cloud, ForwardWeights, InputGradients, Trace, forward
from advshape.kernels.cpu.products import Panels, as_panels
from advshape.kernels.cpu.vector_ir import HAS_BYTES, WIDTH
from advshape.kernels.cuda import pooling
from advshape.kernels.grouping import Groups, take
from advshape.kernels.packing import PackCache
from advshape.kernels.threads import core_count, for_each, in_chunks


class Layers(NamedTuple):
    """Weights are [outputs, inputs]. The first layer has one for positions and one for features."""

    position: Tensor
    feature: Tensor
    first_bias: Tensor
    middle: Tensor
    middle_bias: Tensor
    last: Tensor


class PackedLayers:
    """`Layers` rearranged for the compiled kernels. With `half`, frozen ones get 8 bits if the CPU has them.

    The kernels add `last_bias` to the maxima, and a ReLU if they are `rectified`. Features are `signed` unless they
    come from a ReLU.
    """

    def __init__(
        self, layers: Layers, half: bool, last_bias: Tensor | None = None, rectified: bool = False, signed: bool = True
    ) -> None:
        self.layers, self.half = layers, half
        self._in_bytes = half and HAS_BYTES and not any(weight.requires_grad for weight in layers)
        products = layers.feature, layers.middle, layers.last
        if self._in_bytes:
            of_middle = eight_bit.importance(layers.last, eight_bit.balanced_importance(layers.last))
            self._of_first = eight_bit.importance(layers.middle, of_middle)
            self._of_features = eight_bit.importance(layers.feature, self._of_first)
            importances = self._of_features, self._of_first, of_middle
            panels: list[Panels] = [*map(eight_bit.as_panels, products, importances, (signed, False, False))]
        else:
            panels = [as_panels(weight, half) for weight in products]
        self.forward = ForwardWeights(
            position=as_matrix(layers.position.T),
            feature=panels[0],
            first_bias=as_matrix(layers.first_bias[None]),
            middle=panels[1],
            middle_bias=as_matrix(layers.middle_bias[None]),
            last=panels[2],
            last_bias=as_matrix(torch.zeros(1, len(layers.last)) if last_bias is None else last_bias[None]),
            floor=0.0 if rectified else -np.inf,
        )

    @cached_property
    def backward(self) -> BackwardWeights:
        transposed = self.layers.feature.T, self.layers.middle.T
        if self._in_bytes:
            # A gradient grows with its channel's importance, so an error in it counts for that much less.
            panels: list[Panels] = [
                eight_bit.as_panels(weight, eight_bit.importance(weight, 1 / of_channels), signed=True)
                for weight, of_channels in zip(transposed, (self._of_features, self._of_first), strict=True)
            ]
        else:
            panels = [as_panels(weight, self.half) for weight in transposed]
        last = as_matrix(self.layers.last, self.half)
        return BackwardWeights(self.forward.position, panels[0], panels[1], last, self.forward.floor)


_WORD = np.dtype(f"u{WIDTH // 8}")


class Pass:
    """One cloud's forward pass, with its groups shared among `cores`. Only a `traced` one can go backward."""

    def __init__(self, cloud: Cloud, packed: PackedLayers, traced: bool, cores: int) -> None:
        (groups, size), weights = cloud.members.shape, packed.forward
        self._cloud, self._packed = cloud, packed
        self.pooled = np.empty((groups, weights.last_bias.shape[1]), np.float32)
        words = (bias.shape[1] // WIDTH if traced else 0 for bias in (weights.first_bias, weights.middle_bias))
        active = (np.empty((groups, count, size), _WORD) for count in words)
        self._trace = Trace(self.pooled, np.empty(self.pooled.shape, np.float32), *active)
        parts = max(1, min(cores, groups // 32))
        for_each(lambda part: forward(cloud, weights, part, parts, self._trace), parts)

    def backward(self, upstream: Matrix, radius: float, d_weights: WeightGradients | None = None) -> InputGradients:
        cloud = self._cloud
        points, channels = cloud.features.shape
        d_inputs = InputGradients(
            np.zeros((points, 3), np.float32),
            np.empty((points + TILE, channels), np.float32),
            np.zeros(cloud.centres.shape, np.float32),
        )
        learning = None if d_weights is None else Learning(self._packed.forward, d_weights)
        backward(cloud, self._packed.backward, self._trace, upstream, radius, d_inputs, learning)
        return d_inputs


class PooledMLP:
    def __init__(self) -> None:
        self._cache: PackCache[PackedLayers] = PackCache()

    def __call__(
        self, xyz: Tensor, features: Tensor, centres: Tensor, groups: Groups, layers: Layers, backend: Backend
    ) -> Tensor:
        """[batch, groups, outputs] from `xyz` [batch, points, 3] and `features` [batch, points, channels].

        The last layer's bias and activation are left to the caller: they commute with the maximum.
        """
        groups = groups if backend is Backend.SURFACE else groups._replace(radius=0.0)
        if backend.uses_cuda_for(xyz):
            return pooling.pooled_mlp(_offsets(xyz, centres, groups), features, groups.members, layers, backend)
        if not backend.is_compiled_for(xyz):
            return _plain(_offsets(xyz, centres, groups), features, groups.members, layers)
        packed = self._cache.get(layers, backend, lambda half: PackedLayers(layers, half))
        return _Compiled.apply(groups, packed, xyz, features, centres, *layers)


def _offsets(xyz: Tensor, centres: Tensor, groups: Groups) -> Tensor:
    offsets = take(xyz, groups.members) - centres[:, :, None]
    if groups.radius and offsets.requires_grad:
        edge = (
            (offsets.detach().norm(dim=-1, keepdim=True) / groups.radius - EDGE_START) / (EDGE_FULL - EDGE_START)
        ).clamp(0, 1)
        outward = F.normalize(offsets.detach(), dim=-1)
        offsets.register_hook(lambda gradient: gradient - edge * (gradient * outward).sum(-1, keepdim=True) * outward)
    return offsets


def _plain(offsets: Tensor, features: Tensor, members: Tensor, layers: Layers) -> Tensor:
    rows = torch.cat([offsets, take(features, members)], -1)
    first = torch.cat([layers.position, layers.feature], 1)
    rows = F.conv2d(rows.permute(0, 3, 1, 2), first[..., None, None], layers.first_bias).relu()
    rows = F.conv2d(rows, layers.middle[..., None, None], layers.middle_bias).relu()
    return F.conv2d(rows, layers.last[..., None, None]).permute(0, 2, 3, 1).max(2).values


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, groups: Groups, packed: PackedLayers, xyz: Tensor, features: Tensor, centres: Tensor, *_: Tensor
    ) -> Tensor:
        positions, middles, members, counts = (
            part.detach().contiguous().numpy() for part in (xyz, centres, *groups[:2])
        )
        clouds = [Cloud(*parts) for parts in zip(positions, as_matrix(features), middles, members, counts, strict=True)]
        traced, cores = any(ctx.needs_input_grad), core_count() // len(clouds)
        ctx.passes = for_each(lambda i: Pass(clouds[i], packed, traced, cores), len(clouds))
        ctx.layers, ctx.radius = packed.layers, groups.radius
        return torch.from_numpy(np.stack([done.pooled[:, : len(packed.layers.last)] for done in ctx.passes]))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor | None, ...]:
        layers, training, upstream = ctx.layers, any(ctx.needs_input_grad[5:]), as_matrix(d_pooled)
        gradients: list[Any] = [None] * len(upstream)

        def run(chunk: range) -> Any:
            sums = _zero_gradients(layers) if training else None
            for i in chunk:
                gradients[i] = ctx.passes[i].backward(upstream[i], ctx.radius, sums)
            return sums

        sums = in_chunks(run, len(upstream))
        d_xyz, d_features, d_centres = (torch.from_numpy(np.stack(parts)) for parts in zip(*gradients, strict=True))
        d_inputs = d_xyz, d_features[:, : d_xyz.shape[1], : layers.feature.shape[1]], d_centres
        return None, None, *d_inputs, *(_unpadded(sums, layers) if training else [None] * len(layers))


def _zero_gradients(layers: Layers) -> WeightGradients:
    inputs, first, middle, last = map(padded, (layers.feature.shape[1], *layers.middle.T.shape, len(layers.last)))
    shapes = (3, first), (first, inputs), (1, first), (middle, first), (1, middle), (last, middle)
    return WeightGradients(*(torch.zeros(shape).numpy() for shape in shapes))


def _unpadded(chunks: list[WeightGradients], layers: Layers) -> list[Tensor]:
    position, feature, first_bias, middle, middle_bias, last = (
        sum(map(torch.from_numpy, parts), torch.zeros(())) for parts in zip(*chunks, strict=True)
    )
    sums = position.T, feature, first_bias[0], middle, middle_bias[0], last
    return [total[tuple(map(slice, weight.shape))] for total, weight in zip(sums, layers, strict=True)]
