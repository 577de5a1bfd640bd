"""PointNet++ (Qi et al., NeurIPS 2017), with single-scale and multi-scale grouping."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from advshape.kernels.backend import Backend
from advshape.kernels.chain import Stage
from advshape.kernels.grouping import ball_query, farthest_points, take, whole_cloud
from advshape.models.zoo.network import (
    Head,
    Keys,
    Layer,
    Network,
    Options,
    PointLayer,
    PooledBlock,
    Sampling,
    head_keys,
)


class Scale(NamedTuple):
    radius: float
    size: int
    widths: tuple[int, int, int]


def _block(name: str, branch: int | None, features: int, scale: Scale, norm: bool) -> PooledBlock:
    """`branch` numbers the scales of a level that has several."""
    convs, norms = ("mlp_convs", "mlp_bns") if branch is None else (f"conv_blocks.{branch}", f"bn_blocks.{branch}")
    keys = [Keys(f"{name}.{convs}.{index}", f"{name}.{norms}.{index}", 2) for index in range(3)]
    first, middle, last = scale.widths
    point_layer = PointLayer(features, first, keys[0], scale.radius, position_last=branch is not None)
    return PooledBlock(point_layer, Layer(first, middle, keys[1]), Layer(middle, last, keys[2], norm))


class SetAbstraction(nn.Module):
    """Picks centres, and pools the points in the balls around each into a feature vector."""

    def __init__(self, name: str, count: int, features: int, scales: Sequence[Scale], norm: bool) -> None:
        super().__init__()
        self.count, self.scales = count, scales
        branches = range(len(scales)) if len(scales) > 1 else [None]
        self.blocks = nn.ModuleList(_block(name, i, features, s, norm) for i, s in zip(branches, scales, strict=True))

    def forward(
        self, xyz: Tensor, features: Tensor, backend: Backend, thinning: int, starts: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """[batch, points, 3] and [batch, points, channels] to the same for the centres."""
        centres = take(xyz, farthest_points(xyz, self.count // thinning, backend, starts))
        pooled = []
        for block, scale in zip(self.blocks, self.scales, strict=True):
            groups = ball_query(xyz, centres, scale.radius, scale.size, backend)
            pooled.append(block(xyz, features, centres, groups, backend))
        return centres, (torch.cat(pooled, -1) if len(pooled) > 1 else pooled[0]).relu()

    def stage(self) -> Stage:
        (block,), (scale,) = cast(list[PooledBlock], self.blocks), self.scales
        return block.stage(True, self.count, scale.radius, scale.size)


class _PointNet2(Network):
    scales: tuple[Sequence[Scale], Sequence[Scale]]
    sampling_levels = 2

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.levels, features = nn.ModuleList(), 3 * options.normals
        for name, count, scales in zip(("sa1", "sa2"), (512, 128), self.scales, strict=True):
            self.levels.append(SetAbstraction(name, count, features, scales, options.norms))
            features = sum(scale.widths[-1] for scale in scales)
        self.summary = _block("sa3", None, features, Scale(1.0, 128, (256, 512, 1024)), options.norms)
        self.head = Head(1024, options.classes, head_keys(), options.norms, options.dropout)

    def layer_by_layer(self, clouds: Tensor, backend: Backend, sampling: Sampling) -> Tensor:
        xyz, features = clouds[..., :3], clouds[..., 3:]
        for number, level in enumerate(self.levels):
            starts = None if sampling.starts is None else sampling.starts[:, number]
            xyz, features = level(xyz, features, backend, sampling.thinning, starts)
        return self.head(self.summary(xyz, features, *whole_cloud(xyz), backend)[:, 0].relu())


class SSG(_PointNet2):
    scales = [Scale(0.2, 32, (64, 64, 128))], [Scale(0.4, 64, (128, 128, 256))]

    def stages(self) -> list[Stage]:
        levels = [level.stage() for level in cast(list[SetAbstraction], self.levels)]
        return [*levels, self.summary.stage(True), self.head.stage()]


class MSG(_PointNet2):
    scales = (
        [Scale(0.1, 16, (32, 32, 64)), Scale(0.2, 32, (64, 64, 128)), Scale(0.4, 128, (64, 96, 128))],
        [Scale(0.2, 32, (64, 64, 128)), Scale(0.4, 64, (128, 128, 256)), Scale(0.8, 128, (128, 128, 256))],
    )
