"""A PyTorch Geometric model as a victim. Such models take one long list of points, so they need a small adapter."""

from collections.abc import Sequence

import torch
from torch import nn
from torch_geometric.data import Data

import advshape


class FromDenseBatch(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, clouds: torch.Tensor) -> torch.Tensor:
        count, points, _ = clouds.shape
        batch = torch.arange(count, device=clouds.device).repeat_interleave(points)
        return self.model(Data(pos=clouds.flatten(0, 1), batch=batch))


def normalize_scale(clouds: torch.Tensor) -> torch.Tensor:
    """What PyTorch Geometric's `NormalizeScale` does to training data: it fits a cube, not a sphere."""
    centred = clouds - clouds.mean(1, keepdim=True)
    return centred / centred.abs().amax((1, 2), keepdim=True)


def as_victim(model: nn.Module, classes: Sequence[str], points: int = 1024) -> advshape.Victim:
    """PyTorch Geometric's ModelNet is read from the OFF files, so it is Z up."""
    return advshape.Victim(FromDenseBatch(model).eval(), classes, points, up="z", preprocessing=normalize_scale)
