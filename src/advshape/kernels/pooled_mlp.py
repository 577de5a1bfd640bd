"""Three layers applied to every member of a group, then the maximum over the group."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu.lanes import WIDTH
from advshape.kernels.cpu.pool_backward import BackwardWeights, InputGradients, WeightGradients, backward
from advshape.kernels.cpu.pool_forward import Cloud, ForwardWeights, Trace, forward
from advshape.kernels.cpu.products import TILE, as_matrix, as_panels, padded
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


class _Packed:
    """`Layers` rearranged for the compiled kernels."""

    def __init__(self, layers: Layers, bfloat16: bool) -> None:
        self.layers, self.bfloat16 = layers, bfloat16
        self.forward = ForwardWeights(
            position=as_matrix(layers.position.T),
            feature=as_panels(layers.feature, bfloat16),
            first_bias=as_matrix(layers.first_bias[None]),
            middle=as_panels(layers.middle, bfloat16),
            middle_bias=as_matrix(layers.middle_bias[None]),
            last=as_panels(layers.last, bfloat16),
        )

    @cached_property
    def backward(self) -> BackwardWeights:
        feature, middle = (as_panels(weight.T, self.bfloat16) for weight in (self.layers.feature, self.layers.middle))
        return BackwardWeights(feature, middle, as_matrix(self.layers.last, self.bfloat16))


class PooledMLP:
    def __init__(self) -> None:
        self._cache: PackCache[_Packed] = PackCache()

    def __call__(
        self, xyz: Tensor, features: Tensor, centres: Tensor, groups: Groups, layers: Layers, backend: Backend
    ) -> Tensor:
        """[batch, groups, outputs] from `xyz` [batch, points, 3] and `features` [batch, points, channels].

        The last layer's bias and activation are left to the caller: they commute with the maximum.
        """
        if not backend.is_compiled_for(xyz):
            return _plain(xyz, features, centres, groups, layers)
        packed = self._cache.get(layers, backend, lambda bfloat16: _Packed(layers, bfloat16))
        groups = groups if backend is Backend.SURFACE else groups._replace(radius=0.0)
        return _Compiled.apply(groups, packed, xyz, features, centres, *layers)


def _plain(xyz: Tensor, features: Tensor, centres: Tensor, groups: Groups, layers: Layers) -> Tensor:
    rows = torch.cat([take(xyz, groups.members) - centres[:, :, None], take(features, groups.members)], -1)
    first = torch.cat([layers.position, layers.feature], 1)
    rows = F.conv2d(rows.permute(0, 3, 1, 2), first[..., None, None], layers.first_bias).relu()
    rows = F.conv2d(rows, layers.middle[..., None, None], layers.middle_bias).relu()
    return F.conv2d(rows, layers.last[..., None, None]).permute(0, 2, 3, 1).max(2).values


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, groups: Groups, packed: _Packed, xyz: Tensor, features: Tensor, centres: Tensor, *_: Tensor
    ) -> Tensor:
        positions, middles, members, counts = (
            part.detach().contiguous().numpy() for part in (xyz, centres, *groups[:2])
        )
        clouds = [Cloud(*parts) for parts in zip(positions, as_matrix(features), middles, members, counts, strict=True)]
        outputs = len(packed.layers.last)
        pooled, winners = (torch.empty(*centres.shape[:2], padded(outputs)).numpy() for _ in range(2))
        traced = len(centres[0]) * any(ctx.needs_input_grad)
        widths = packed.forward.first_bias.shape[1], packed.forward.middle_bias.shape[1]
        active = (np.empty((len(clouds), traced, members.shape[2], width // WIDTH), np.uint64) for width in widths)
        traces = [Trace(*parts) for parts in zip(winners, *active, strict=True)]
        # With more cores than clouds, each cloud's groups are shared out too.
        parts = max(1, min(core_count() // len(clouds), centres.shape[1] // 32))

        def run(job: int) -> None:
            i, part = divmod(job, parts)
            forward(clouds[i], packed.forward, part, parts, pooled[i], traces[i])

        for_each(run, parts * len(clouds))
        ctx.clouds, ctx.packed, ctx.traces, ctx.radius = clouds, packed, traces, groups.radius
        return torch.from_numpy(pooled[..., :outputs])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor | None, ...]:
        clouds, layers, training = ctx.clouds, ctx.packed.layers, any(ctx.needs_input_grad[5:])
        upstream, weights, transposed = as_matrix(d_pooled), ctx.packed.forward, ctx.packed.backward
        points, channels = clouds[0].features.shape
        shapes = (points, 3), (points + TILE, channels), clouds[0].centres.shape
        d_xyz, d_features, d_centres = (np.zeros((len(clouds), *shape), np.float32) for shape in shapes)

        def run(chunk: range) -> WeightGradients:
            sums = _zero_gradients(layers) if training else _FROZEN
            for i in chunk:
                if upstream[i].any():
                    d_inputs = InputGradients(d_xyz[i], d_features[i], d_centres[i])
                    backward(clouds[i], weights, transposed, ctx.traces[i], upstream[i], d_inputs, sums, ctx.radius)
            return sums

        sums = in_chunks(run, len(clouds))
        d_inputs = map(torch.from_numpy, (d_xyz, d_features[:, :points, : layers.feature.shape[1]], d_centres))
        return None, None, *d_inputs, *(_unpadded(sums, layers) if training else [None] * len(layers))


_FROZEN = WeightGradients(*[np.zeros((0, 0), np.float32)] * len(Layers._fields))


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
