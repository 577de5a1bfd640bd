"""PointNet (Qi et al., CVPR 2017), with or without its two T-Nets."""

import torch
from torch import Tensor, nn

from advshape.kernels.backend import Backend
from advshape.kernels.chain import Stage
from advshape.kernels.grouping import whole_cloud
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


def _layers(prefix: str, features: int, takes_xyz: bool, norm: bool) -> tuple[Layer, Layer, Layer]:
    keys = [Keys(f"{prefix}conv{index}", f"{prefix}bn{index}", 1) for index in (1, 2, 3)]
    first = PointLayer(features, 64, keys[0]) if takes_xyz else Layer(features, 64, keys[0])
    return first, Layer(64, 128, keys[1]), Layer(128, 1024, keys[2], norm)


class TNet(nn.Module):
    """Predicts a [batch, size, size] matrix that aligns the points or their features."""

    def __init__(self, prefix: str, features: int, size: int) -> None:
        super().__init__()
        self.size, self.block = size, PooledBlock(*_layers(prefix, features, size == 3, norm=False))
        self.head = Head(1024, size * size, head_keys(prefix, first_norm=4), norms=False, dropout=0)

    def forward(self, xyz: Tensor, features: Tensor, backend: Backend) -> Tensor:
        change = self.head(self.block(xyz, features, *whole_cloud(xyz), backend)[:, 0].relu())
        return change.view(-1, self.size, self.size) + torch.eye(self.size, device=xyz.device)


class PointNet(Network):
    """The T-Nets are for other people's checkpoints; training leaves them out, which makes it three times cheaper."""

    def __init__(self, options: Options, align_points: bool = False, align_features: bool = False) -> None:
        super().__init__(options)
        first, middle, last = _layers("feat.", 3 * options.normals, True, options.norms)
        self.point_aligner = TNet("feat.stn.", 3 * options.normals, 3) if align_points else None
        self.feature_aligner = TNet("feat.fstn.", 64, 64) if align_features else None
        self.embedding = first if align_features else None
        self.block = PooledBlock(middle, None, last) if align_features else PooledBlock(first, middle, last)
        self.head = Head(1024, options.classes, head_keys(), options.norms, options.dropout)

    def layer_by_layer(self, clouds: Tensor, backend: Backend, sampling: Sampling) -> Tensor:
        xyz, features = clouds[..., :3], clouds[..., 3:]
        if self.point_aligner:
            xyz = xyz @ self.point_aligner(xyz, features, backend)
        if self.feature_aligner and self.embedding:
            features = self.embedding.finish(torch.cat([xyz, features], -1) @ self.embedding.public_weight().T).relu()
            features = features @ self.feature_aligner(xyz, features, backend)
        return self.head(self.block(xyz, features, *whole_cloud(xyz), backend)[:, 0])

    def stages(self) -> list[Stage]:
        return [] if self.point_aligner or self.feature_aligner else [self.block.stage(False), self.head.stage()]
