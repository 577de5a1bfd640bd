"""A frozen network that is a row of pooled MLPs, run with no PyTorch operation between them.

Those operations are tiny, but there are over a hundred in a step, each with cold caches and the GIL held.
The plain version is the network's own `layer_by_layer`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import grouping
from advshape.kernels.cpu.matrices import Matrix, in_blocks
from advshape.kernels.cpu.pool_forward import Cloud
from advshape.kernels.packing import PackCache
from advshape.kernels.pooled_mlp import Layers, PackedLayers, Pass
from advshape.kernels.threads import core_count, for_each

_ORIGIN = np.zeros((1, 3), np.float32)


class Stage(NamedTuple):
    layers: Layers
    last_bias: Tensor
    rectified: bool
    """Whether a ReLU follows."""
    centres: int = 0
    """With 0, there is one group of all points, around the origin."""
    radius: float = 0.0
    size: int = 0


class _PackedStage(NamedTuple):
    stage: Stage
    layers: PackedLayers


class Chain:
    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages, self._weights = stages, [w for stage in stages for w in (*stage.layers, stage.last_bias)]
        self._cache: PackCache[list[_PackedStage]] = PackCache()

    @property
    def is_frozen(self) -> bool:
        return not any(weight.requires_grad for weight in self._weights)

    def __call__(self, clouds: Tensor, backend: Backend, starts: Tensor | None) -> Tensor:
        """[batch, points, channels] to [batch, outputs]. `starts` are those of `farthest_points`, for each stage."""
        stages = self._cache.get(self._weights, backend, self._pack)
        shares = np.zeros((len(clouds), len(stages)), np.float32)
        if starts is not None:
            shares[:, : starts.shape[1]] = starts.numpy()
        return _Compiled.apply(clouds, stages, backend is Backend.SURFACE, shares)

    def _pack(self, half: bool) -> list[_PackedStage]:
        packed, signed = [], True
        for stage in self._stages:
            packed.append(
                _PackedStage(stage, PackedLayers(stage.layers, half, stage.last_bias, stage.rectified, signed))
            )
            signed = not stage.rectified
        return packed


def _grouped(xyz: Matrix, features: Matrix, stage: Stage, start: float) -> tuple[Cloud, Matrix]:
    """The stage's groups, and which points are their centres."""
    chosen = np.empty(stage.centres, np.int64)
    if not stage.centres:
        return Cloud(xyz, features, _ORIGIN, np.arange(len(xyz))[None], np.array([len(xyz)])), chosen
    chosen[0] = int(start * len(xyz))
    grouping.farthest_points(xyz, chosen)
    members = np.empty((stage.centres, min(stage.size, len(xyz))), np.int64)
    cloud = Cloud(xyz, features, xyz.take(chosen, 0), members, np.empty(stage.centres, np.int64))
    grouping.ball_query(xyz, cloud.centres, stage.radius, cloud.members, cloud.counts)
    return cloud, chosen


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, clouds: Tensor, stages: list[_PackedStage], of_surface: bool, starts: Matrix) -> Tensor:
        channels = clouds.detach().numpy()
        positions, inputs = np.ascontiguousarray(channels[..., :3]), in_blocks(channels[..., 3:])
        ctx.stages, ctx.of_surface, ctx.shape, ctx.tapes = stages, of_surface, clouds.shape, [[] for _ in positions]
        outputs = np.empty((len(positions), len(stages[-1].stage.last_bias)), np.float32)
        cores, traced = core_count() // len(positions), ctx.needs_input_grad[0]

        def run(i: int) -> None:
            xyz, features = positions[i], inputs[i]
            for (stage, layers), start in zip(stages, starts[i], strict=True):
                cloud, chosen = _grouped(xyz, features, stage, start)
                done = Pass(cloud, layers, traced, cores)
                xyz, features = cloud.centres, done.pooled
                if traced:
                    ctx.tapes[i].append((done, chosen))
            outputs[i] = features[0, : outputs.shape[1]]

        for_each(run, len(positions))
        return torch.from_numpy(outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, None, None, None]:
        upstream, d_clouds = in_blocks(d_outputs.numpy()), np.zeros(ctx.shape, np.float32)
        needed = [i for i, row in enumerate(upstream) if np.count_nonzero(row)]

        def run(i: int) -> None:
            d_xyz, d_features = _ORIGIN, upstream[i, None]
            for (stage, _), (done, chosen) in zip(ctx.stages[::-1], ctx.tapes[i][::-1], strict=True):
                gradients = done.backward(d_features, stage.radius if ctx.of_surface else 0.0)
                if stage.centres:
                    grouping.add_to_rows(gradients.centres, chosen, gradients.xyz)
                    grouping.add_to_rows(d_xyz, chosen, gradients.xyz)
                d_xyz, d_features = gradients.xyz, gradients.features[: len(gradients.xyz)]
            d_clouds[i, :, :3], d_clouds[i, :, 3:] = d_xyz, d_features[:, : ctx.shape[2] - 3]

        for_each(lambda job: run(needed[job]), len(needed))
        return torch.from_numpy(d_clouds), None, None, None
