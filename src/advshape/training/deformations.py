"""Smooth deformations that a model in training misreads, found in a few steps."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.shifts import dots, within_budget
from advshape.kernels.spline import splines_at

_CELL = 0.08
_NODES = int(2 / _CELL) + 4


def deformed(
    clouds: Tensor,
    labels: Tensor,
    classify: Callable[[Tensor], Tensor],
    reach: float,
    steps: int,
    rng: np.random.Generator,
) -> Tensor:
    """Half of the points of [batch, points, 3] unit-sphere clouds, deformed by up to `reach`.

    The search sees other points than those returned, so what it finds is a property of the surface.
    """
    count = clouds.shape[1] // 2
    chosen, pool = clouds[:, :count], clouds[:, count:]
    controls = clouds.new_zeros(len(pool), _NODES**3, 3)
    for _ in range(steps):
        with torch.enable_grad():
            logits = classify(_moved(pool, controls.requires_grad_()))
            (gradient,) = torch.autograd.grad(_lead_of_rivals(logits, labels).sum(), controls)
        power = dots(gradient, gradient)
        typical = power.sum(1, keepdim=True) / (power > 0).sum(1, keepdim=True).clamp(min=1)
        step = gradient * (power + typical + 1e-30).rsqrt() * (2 * reach / steps)
        controls = within_budget(controls.detach() + step, reach)
        pool = pool[:, torch.from_numpy(rng.permutation(count))]
    return _moved(chosen, controls)


def _moved(points: Tensor, controls: Tensor) -> Tensor:
    grids = controls.view(-1, _NODES, _NODES, _NODES, 3)
    return points + splines_at((points + 1) / _CELL + 1.5, grids, Backend.FAST)


def _lead_of_rivals(logits: Tensor, labels: Tensor) -> Tensor:
    """Unlike cross-entropy, it has a gradient however sure the model is."""
    is_label = F.one_hot(labels, logits.shape[1]).bool()
    return logits.masked_fill(is_label, -torch.inf).logsumexp(1) - (logits * is_label).sum(1)
