"""Adam for stacks of fields, with steps that are smooth and, if asked, symmetric."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.surface.field import Field
from advshape.attacks.surface.tuning import StepShape, Tuning
from advshape.kernels.shifts import dots

_POWER_DECAY = 0.99


class Moments(NamedTuple):
    mean: Tensor
    power: Tensor
    """One for each control point."""

    @classmethod
    def at_first(cls, controls: Tensor) -> "Moments":
        return cls(torch.zeros_like(controls), torch.zeros_like(controls[..., :1]))


class Filter(NamedTuple):
    """What a gradient passes through: a blur along each of the grid's axes, and the mirrors that are kept."""

    along_x: Tensor
    along_y: Tensor
    along_z: Tensor
    raw_share: Tensor
    shared_power: Tensor
    mirrors: Tensor
    """[2, 3, 3] reflections across the first two axes; zero for one that is not kept."""

    @classmethod
    def of(cls, field: Field, shape: StepShape, planes: int) -> "Filter":
        blurs = []
        for size in field.size:
            gaps = (torch.arange(size) - torch.arange(size)[:, None]) * field.cell / shape.blur
            weights = (-0.5 * gaps.clamp(-8, 8) ** 2).exp() * (gaps.abs() < 4)
            blurs.append(weights / weights.sum(1).max())
        mirrors = np.zeros((2, 3, 3), np.float32)
        for plane, normal in enumerate(field.symmetry.axes.T[:planes]):
            mirrors[plane] = np.eye(3) - 2 * np.outer(normal, normal)
        x, y, z = blurs
        return cls(x, y, z, torch.tensor(shape.raw_share), torch.tensor(shape.shared_power), torch.from_numpy(mirrors))

    def blurred(self, gradient: Tensor) -> Tensor:
        objects, x, y, z, _ = gradient.shape
        smooth = self.along_x @ gradient.view(objects, x, -1)
        smooth = self.along_y[:, None] @ smooth.view(objects, x, y, -1)
        along_z = torch.einsum("oab,cd->oacbd", self.along_z, torch.eye(3, device=gradient.device))
        smooth = smooth.view(objects, x * y, -1) @ along_z.reshape(objects, 3 * z, 3 * z)
        return smooth.view_as(gradient).addcmul_(gradient, self.raw_share.view(-1, 1, 1, 1, 1))

    def mirrored(self, gradient: Tensor, plane: int) -> Tensor:
        image = gradient.flip(1 + plane).flatten(1, 3) @ self.mirrors[:, plane]
        return gradient + image.view_as(gradient)


class SmoothAdam:
    """Each control point's second moment has their mean added."""

    def __init__(self, moments: Moments, filter: Filter, planes: int, rates: Tensor, tuning: Tuning) -> None:
        """`planes` is the most that any object keeps. `rates` is [objects, steps], from `corrected`."""
        self._moments = moments
        self._filter = filter
        self._planes = planes
        self._rates = iter(rates.T)
        self._tuning = tuning

    @staticmethod
    def corrected(rates: np.ndarray, steps: np.ndarray, tuning: Tuning) -> np.ndarray:
        """For the moments' start at zero. Steps count from 1."""
        return rates * (1 - _POWER_DECAY**steps) ** 0.5 / (1 - tuning.momentum**steps)

    def step(self, parameters: Tensor, gradient: Tensor) -> None:
        mean, power = self._moments
        gradient = self._filter.blurred(gradient)
        for plane in range(self._planes):
            gradient = self._filter.mirrored(gradient, plane)
        mean.lerp_(gradient, 1 - self._tuning.momentum)
        power.lerp_(dots(gradient, gradient), 1 - _POWER_DECAY)
        # The mean over the control points that matter, however many idle ones lie around them.
        roots = power.flatten(1).sqrt()
        typical = power.flatten(1).sum(1) / roots.sum(1).clamp(min=1e-30)
        scale = (power + (self._filter.shared_power * typical**2 + 1e-30).view(-1, 1, 1, 1, 1)).rsqrt_()
        parameters.addcmul_(mean, scale.mul_(-next(self._rates).view(-1, 1, 1, 1, 1)))
