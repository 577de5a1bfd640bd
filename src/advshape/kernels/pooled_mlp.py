"""Three layers applied to every member of a group, then the maximum over the group."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu.ball_edge import EDGE_FULL, EDGE_START
from advshape.kernels.cpu.matrices import TILE, Matrix, as_matrix, padded
from advshape.kernels.cpu.pool_backward import (
    BackwardWeights,
    InputGradients,
    WeightGradients,
    through_groups,
    through_terms,
)
from advshape.kernels.cpu.pool_forward import Cloud, ForwardWeights, Trace, forward
from advshape.kernels.cpu.products import as_panels
from advshape.kernels.cpu.vector_ir import WIDTH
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
    """`Layers` rearranged for the compiled kernels."""

    def __init__(self, layers: Layers, half: bool) -> None:
        self.layers, self.half = layers, half
        self.forward = ForwardWeights(
            position=as_matrix(layers.position.T),
            feature=as_panels(layers.feature, half),
            first_bias=as_matrix(layers.first_bias[None]),
            middle=as_panels(layers.middle, half),
            middle_bias=as_matrix(layers.middle_bias[None]),
            last=as_panels(layers.last, half),
        )

    @cached_property
    def backward(self) -> BackwardWeights:
        feature, middle = (as_panels(weight.T, self.half) for weight in (self.layers.feature, self.layers.middle))
        return BackwardWeights(feature, middle, as_matrix(self.layers.last, self.half))


_FROZEN = WeightGradients(*[np.zeros((0, 0), np.float32)] * len(Layers._fields))


class Pass:
    """One cloud's forward pass, with its groups shared among `cores`. Only a `traced` one can go backward."""

    def __init__(self, cloud: Cloud, packed: PackedLayers, traced: bool, cores: int) -> None:
        (groups, size), weights, outputs = cloud.members.shape, packed.forward, padded(len(packed.layers.last))
        self._cloud, self._packed, self.pooled = cloud, packed, np.empty((groups, outputs), np.float32)
        words = (bias.shape[1] // WIDTH for bias in (weights.first_bias, weights.middle_bias))
        active = (np.empty((groups * traced, size, count), f"u{WIDTH // 8}") for count in words)
        self._trace, parts = Trace(np.empty_like(self.pooled), *active), max(1, min(cores, groups // 32))
        self._cores = parts
        for_each(lambda part: forward(cloud, weights, part, parts, self.pooled, self._trace), parts)

    def backward(self, upstream: Matrix, radius: float, d_weights: WeightGradients = _FROZEN) -> InputGradients:
        cloud, packed, (points, channels) = self._cloud, self._packed, self._cloud.features.shape
        weights, halves = (cloud, packed.forward, packed.backward, d_weights), min(len(cloud.centres), 2)
        d_xyz, d_centres = np.zeros((halves, points, 3), np.float32), np.zeros_like(cloud.centres)
        d_inputs = InputGradients(d_xyz[0], np.zeros((points + TILE, channels), np.float32), d_centres)
        if not upstream.any():
            return d_inputs
        d_centre_terms = np.empty((len(d_centres), packed.forward.position.shape[1]), np.float32)

        def run(half: int) -> Matrix:
            return through_groups(*weights, self._trace, upstream, radius, half, d_xyz[half], d_centres, d_centre_terms)

        # The halves are summed apart also on one core, so that the rounding doesn't depend on the cores.
        d_terms = for_each(run, halves) if self._cores > 1 and d_weights is _FROZEN else [*map(run, range(halves))]
        if halves > 1:
            d_terms[0] += d_terms[1]
            d_xyz[0] += d_xyz[1]
        through_terms(*weights, d_terms[0], d_centre_terms, d_inputs)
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

        def run(chunk: range) -> WeightGradients:
            sums = _zero_gradients(layers) if training else _FROZEN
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
