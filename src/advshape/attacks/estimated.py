"""A gradient for a model that gives only scores."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.surrogates import AWAY, Surrogates
from advshape.core.clouds import Clouds
from advshape.core.model import Output, Wrapper
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import squared_distances, take

_PRIOR_DIRECTIONS, _RANDOM_DIRECTIONS = 2, 1
_BLUR = 0.08
"""In radii. A surrogate's gradient lies on a few points, but a surface moves in patches."""
_MOST_BLURRED_POINTS = 512
_WAVES = 6
_LOWEST_FREQUENCY, _HIGHEST_FREQUENCY = 0.5, 12.0


@dataclass(eq=False)
class Estimated(Wrapper):
    """From pairs of opposite smooth steps: along the surrogates' gradients, and at random once those run dry.

    Both clouds of a pair are the same points with the same random numbers, so that the noise of sampling cancels.
    """

    prior: Surrogates
    reach: float
    """Of a step, in radii."""

    def __post_init__(self) -> None:
        self.about = self.inner.about._replace(access="gradient")

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        if not clouds.points.requires_grad:
            return self.inner(clouds, rng, backend)
        fixed = clouds.points.detach()
        directions = [self._of_prior(replace(clouds, points=fixed), rng) for _ in range(_PRIOR_DIRECTIONS)]
        directions += [random_waves(fixed, rng) for _ in range(_RANDOM_DIRECTIONS)]
        logits = []
        for direction in directions:
            seed = rng.integers(2**63)
            with torch.no_grad():
                ahead, behind = (
                    self.inner(replace(clouds, points=fixed + way * direction), np.random.default_rng(seed), backend)
                    for way in (self.reach, -self.reach)
                )
            # This is zero, but its gradient is the direction.
            along = ((clouds.points - fixed) * direction).sum((1, 2)) / direction.square().sum((1, 2)).clamp(min=1e-12)
            slopes = (ahead.logits - behind.logits) / (2 * self.reach)
            logits.append((ahead.logits + behind.logits) / 2 + slopes * along[:, None].to(slopes))
        output = Output(torch.stack(logits).mean(0))
        self.prior.follow(output.mean_logits)
        return output

    def _of_prior(self, clouds: Clouds, rng: np.random.Generator) -> Tensor:
        points = clouds.points.clone().requires_grad_()
        margins = AWAY.margin(self.prior(Clouds(points), rng, Backend.SURFACE))
        return blurred(torch.autograd.grad(margins.sum(), points)[0], points.detach())


def blurred(gradient: Tensor, points: Tensor) -> Tensor:
    """A smooth shift for each of [batch, points, 3] that follows the gradient, the longest being 1."""
    strongest = gradient.norm(dim=2).topk(min(_MOST_BLURRED_POINTS, points.shape[1])).indices
    weights = (squared_distances(points, take(points, strongest)) / (-2 * _BLUR**2)).exp()
    return _of_unit_reach(weights @ take(gradient, strongest))


def random_waves(points: Tensor, rng: np.random.Generator) -> Tensor:
    """A smooth random shift for each of [batch, points, 3], at a scale between the whole object and a small part."""

    def tensor(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(points)

    frequency = _LOWEST_FREQUENCY * (_HIGHEST_FREQUENCY / _LOWEST_FREQUENCY) ** rng.random((len(points), 1, 1))
    wave_numbers = tensor(frequency * rng.normal(size=(len(points), 3, _WAVES)))
    phases = tensor(rng.uniform(0, 2 * np.pi, (len(points), 1, _WAVES)))
    shifts = torch.sin(points @ wave_numbers + phases) @ tensor(rng.normal(size=(len(points), _WAVES, 3)))
    return _of_unit_reach(shifts - shifts.mean(1, keepdim=True))


def _of_unit_reach(shifts: Tensor) -> Tensor:
    return shifts / shifts.norm(dim=2, keepdim=True).amax(1, keepdim=True).clamp(min=1e-30)
