"""The set abstraction layers of `pointnet2_ops.pointnet2_modules`. Attribute names are its checkpoints' keys."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from advshape.models.operators.pointnet2_utils import GroupAll, QueryAndGroup, furthest_point_sample, gather_operation


def build_shared_mlp(mlp_spec: list[int], bn: bool = True) -> nn.Sequential:
    mlp = nn.Sequential()
    for inputs, outputs in pairwise(mlp_spec):
        mlp.append(nn.Conv2d(inputs, outputs, 1, bias=not bn))
        if bn:
            mlp.append(nn.BatchNorm2d(outputs))
        mlp.append(nn.ReLU())
    return mlp


class PointnetSAModuleMSG(nn.Module):
    def __init__(
        self, npoint: int | None, radii: Any, nsamples: Any, mlps: Any, bn: bool = True, use_xyz: bool = True
    ) -> None:
        super().__init__()
        self.npoint = npoint
        self.groupers = nn.ModuleList(
            GroupAll(use_xyz) if npoint is None else QueryAndGroup(*ball, use_xyz)
            for ball in zip(radii, nsamples, strict=True)
        )
        positions = 3 if use_xyz else 0
        self.mlps = nn.ModuleList(build_shared_mlp([first + positions, *rest], bn) for first, *rest in mlps)

    def forward(self, xyz: Tensor, features: Tensor | None) -> tuple[Tensor | None, Tensor]:
        centres = None
        if self.npoint is not None:
            centres = gather_operation(xyz.mT, furthest_point_sample(xyz, self.npoint)).mT.contiguous()
        scales = zip(self.groupers, self.mlps, strict=True)
        return centres, torch.cat([mlp(group(xyz, centres, features)).amax(3) for group, mlp in scales], 1)


class PointnetSAModule(PointnetSAModuleMSG):
    def __init__(
        self, mlp: Any, npoint: Any = None, radius: Any = None, nsample: Any = None, *flags: bool, **named: bool
    ) -> None:
        super().__init__(npoint, [radius], [nsample], [mlp], *flags, **named)
