"""Remove outliers, then upsample (Zhou et al., "DUP-Net: Denoiser and Upsampler Network for 3D Adversarial Point Clouds
Defense", ICCV 2019), with IF-Defense's settings."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from advshape.defenses.sor import SquaredSOR
from advshape.errors import InputError
from advshape.geometry.axes import to_z_up
from advshape.geometry.mesh import Floats, Indices
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.models.checkpoints import read_checkpoint, state_in
from advshape.models.model_file import is_safetensors, read_model
from advshape.models.zoo.pu_net import BRANCHES, RADII, PUNet, pu_net_from

_PUBLISHED = (
    "They are published at https://github.com/Wuziyi616/IF-Defense, as baselines/defense/DUP_Net/pu-in_1024-up_4.pth."
)
_POINTS = 1024
"""What the published weights were trained on. A cloud is cut or filled to so many."""


@dataclass(frozen=True)
class DUPNet:
    weights: str | Path | None = None
    k: int = SquaredSOR.k
    alpha: float = SquaredSOR.alpha
    ratio: int = BRANCHES
    """It gives so many times 1,024 points."""

    after_subset: ClassVar[bool] = True

    def __post_init__(self) -> None:
        SquaredSOR(self.k, self.alpha)
        if not 1 <= self.ratio <= BRANCHES:
            raise InputError(f"dup-net's ratio must be from 1 to {BRANCHES}.")

    @cached_property
    def network(self) -> PUNet:
        if not self.weights:
            raise InputError(f"dup-net needs PU-Net's weights, as in --defenses dup-net:weights=FILE. {_PUBLISHED}")
        path = Path(self.weights).expanduser()
        if not path.is_file():
            raise InputError(f"{path}: no such file of PU-Net's weights. {_PUBLISHED}")
        try:
            return pu_net_from(_read(path))
        except InputError as error:
            raise InputError(f"{path}: not PU-Net's weights: {error} {_PUBLISHED}") from error

    def read_files(self) -> None:
        """Once, so that every worker uses the weights that the fingerprint names."""
        self.network  # noqa: B018 (cached)

    def fingerprinted(self) -> Any:
        return "dup-net", self.k, self.alpha, self.ratio, dict(self.network.state_dict())

    def purify_tensor(
        self, clouds: Tensor, rng: np.random.Generator | None = None, backend: Backend = Backend.EXACT
    ) -> Tensor:
        rng = np.random.default_rng(rng)
        rows = np.stack([self._inliers(cloud, rng) for cloud in clouds.detach().cpu().double().numpy()])
        starts = torch.from_numpy(rng.random((len(clouds), len(RADII)), np.float32)).to(clouds.device)
        to_y_up = torch.from_numpy(to_z_up("y")).to(clouds)  # As it is run on ModelNet.
        kept = take(clouds, torch.from_numpy(rows).to(clouds.device)) @ to_y_up
        return self.network.to(clouds)(kept, starts, self.ratio, backend) @ to_y_up.T

    def _inliers(self, points: Floats, rng: np.random.Generator) -> Indices:
        """All of them as often as they fit, and a random choice for the rest."""
        rows = np.flatnonzero(SquaredSOR(self.k, self.alpha).is_inlier(points))
        copies, rest = divmod(_POINTS, len(rows))
        return np.concatenate([np.tile(rows, copies), rng.choice(rows, rest, replace=False)])


def _read(path: Path) -> dict[str, Tensor]:
    try:
        return state_in(read_model(path)[0], path) if is_safetensors(path) else read_checkpoint(path)
    except OSError as error:
        raise InputError(f"it can't be read: {error.strerror}.") from error
    except InputError as error:  # Its advice is for models, which can be trusted to run code.
        raise InputError("it is damaged, or holds more than tensors. Pickled code is never run.") from error
