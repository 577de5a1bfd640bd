"""A classifier together with what is needed to feed it."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from advshape.errors import InputError, unknown_name
from advshape.geometry.axes import to_z_up
from advshape.kernels.backend import Backend
from advshape.models.ssg import SSG

_CLOUDS_PER_CALL = 16


def unit_sphere(clouds: Tensor) -> Tensor:
    """Centre each of [batch, points, 3] on its mean, and scale its furthest point to 1."""
    centred = clouds - clouds.mean(1, keepdim=True)
    return centred / centred.norm(dim=-1, keepdim=True).amax(1, keepdim=True).clamp(min=1e-12)


class Victim:
    """The model under test. It is given `points` points in the unit sphere, with `up` as their up axis.

    `module` maps [batch, points, 3], or [batch, 3, points] if `channels_first`, to logits or
    log-probabilities. Set `any_heading` to False if it was not trained on turned objects.
    """

    def __init__(
        self,
        module: nn.Module,
        classes: Sequence[str],
        points: int = 1024,
        up: str = "y",
        channels_first: bool = False,
        any_heading: bool = True,
        name: str | None = None,
    ) -> None:
        if len(set(classes)) != len(classes) or len(classes) < 2:
            raise InputError("a victim needs at least two classes, all with different names.")
        self.module, self.classes, self.points, self.up = module, tuple(classes), points, up
        self.channels_first, self.any_heading, self.name = channels_first, any_heading, name or type(module).__name__
        self._to_own_axes = torch.from_numpy(to_z_up(up)).float()

    @property
    def device(self) -> torch.device:
        return next(self.module.parameters(), torch.empty(0)).device

    @cached_property
    def sha256(self) -> str:
        """A hash of the weights, as they were when it was first asked for."""
        digest = hashlib.sha256()
        for key, tensor in self.module.state_dict().items():
            digest.update(key.encode() + tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()

    def class_index(self, name: str) -> int:
        if name not in self.classes:
            raise unknown_name("class", name, self.classes)
        return self.classes.index(name)

    def logits(self, clouds: Tensor, backend: Backend = Backend.EXACT) -> Tensor:
        """Differentiable [batch, classes] for Z-up [batch, points, 3] of any position and size."""
        points = unit_sphere(clouds.to(self.device)) @ self._to_own_axes.to(self.device)
        if isinstance(self.module, SSG):
            return self.module(points, backend)
        output = self.module(points.mT.contiguous() if self.channels_first else points)
        logits = output[0] if isinstance(output, tuple | list) else output
        if not isinstance(logits, Tensor) or logits.shape != (len(clouds), len(self.classes)):
            raise InputError(f"{self.name} must return one score for each of its {len(self.classes)} classes.")
        return logits

    def scores(self, clouds: NDArray[np.floating], backend: Backend = Backend.EXACT) -> NDArray[np.float32]:
        """`logits` for any number of clouds, without gradients."""
        with torch.no_grad():
            parts = torch.as_tensor(clouds, dtype=torch.float32).split(_CLOUDS_PER_CALL)
            scores = torch.cat([self.logits(part, backend) for part in parts]).float().cpu().numpy()
        if np.isnan(scores).any():
            raise InputError(f"{self.name} returned NaN.")
        return scores
