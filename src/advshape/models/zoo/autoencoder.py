"""A small autoencoder of clouds, after Achlioptas et al., "Learning Representations and Generative Models for 3D Point
Clouds" (ICML 2018). `benchmarks/train_autoencoder.py` remakes its weights."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from advshape.geometry.axes import turns
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import whole_cloud
from advshape.models.model_file import read_model
from advshape.models.zoo.network import Keys, Layer, PointLayer, PooledBlock

WEIGHTS = Path(__file__).parents[1] / "weights" / "autoencoder.safetensors"
POINTS = 1024
_HEADINGS = 60


class Autoencoder(nn.Module):
    """From any number of points in their `Pose`, through a code of 128 numbers, to 1,024 points in no order."""

    def __init__(self) -> None:
        super().__init__()
        keys = Keys("", None)
        self.encoder = PooledBlock(PointLayer(0, 64, keys), Layer(64, 128, keys), Layer(128, 128, keys, gain=0.3))
        self.decoder = nn.Sequential(
            nn.LayerNorm(128),
            nn.Linear(128, 256),
            nn.SiLU(),
            nn.Linear(256, 256),
            nn.SiLU(),
            nn.Linear(256, 128),
            nn.Linear(128, 3 * POINTS),  # Two layers in a row, of low rank together, halve the file.
        )

    def forward(self, clouds: Tensor, backend: Backend = Backend.EXACT) -> Tensor:
        code = self.encoder(clouds, clouds[..., :0], *whole_cloud(clouds), backend)[:, 0]
        return self.decoder(code).unflatten(1, (POINTS, 3))


@cache
def bundled_autoencoder(device: torch.device) -> Autoencoder:
    with torch.random.fork_rng(devices=[]):
        network = Autoencoder()
    network.load_state_dict(read_model(WEIGHTS)[0])
    return network.to(device).eval().requires_grad_(False)


class Pose(NamedTuple):
    """Centres, scales and turns each cloud of a batch, so that a small network needn't learn every heading."""

    centre: Tensor
    radius: Tensor
    turn: Tensor

    @classmethod
    def of(cls, clouds: Tensor) -> Self:
        """The heading is that of the smallest footprint, with its longer side along X."""
        centre = clouds.mean(1, keepdim=True)
        radius = (clouds - centre).norm(dim=2, keepdim=True).amax(1, keepdim=True)
        candidates = torch.from_numpy(turns(np.pi * np.arange(_HEADINGS) / _HEADINGS)).to(clouds)
        along = candidates[:, :, 0] @ clouds.mT
        lengths = along.amax(2) - along.amin(2)
        widths = lengths.roll(_HEADINGS // 2, 1)
        areas = torch.where(lengths >= widths, lengths * widths, torch.inf)
        return cls(centre, radius, candidates[areas.argmin(1)])

    def applied(self, clouds: Tensor) -> Tensor:
        return (clouds - self.centre) @ self.turn / self.radius

    def undone(self, clouds: Tensor) -> Tensor:
        return clouds @ self.turn.mT * self.radius + self.centre
