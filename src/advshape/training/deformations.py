"""Smooth deformations that a model in training misreads, found in a few steps."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.shifts import dots, within_budget
from advshape.kernels.spline import splines_at


def deformed(
    clouds: Tensor,
    labels: Tensor,
    classify: Callable[[Tensor], Tensor],
    reach: float,
    cell: float,
    steps: int,
    rng: np.random.Generator,
) -> Tensor:
    """Half of the points of [batch, points, 3] unit-sphere clouds, deformed by up to `reach`.

    The search sees other points than those returned, so what it finds is a property of the surface.
    """
    count = clouds.shape[1] // 2
    chosen, pool = clouds[:, :count], clouds[:, count:]
    nodes = int(2 / cell) + 4
    controls = clouds.new_zeros(len(pool), nodes**3, 3)

    def moved(points: Tensor) -> Tensor:
        grids = controls.view(-1, nodes, nodes, nodes, 3)
        return points + splines_at((points + 1) / cell + 1.5, grids, Backend.FAST)

    for _ in range(steps):
        with torch.enable_grad():
            controls.requires_grad_()
            logits = classify(moved(pool))
            (gradient,) = torch.autograd.grad(_lead_of_rivals(logits, labels).sum(), controls)
        power = dots(gradient, gradient)
        typical = power.sum(1, keepdim=True) / (power > 0).sum(1, keepdim=True).clamp(min=1)
        step = gradient * (power + typical + 1e-30).rsqrt() * (2 * reach / steps)
        controls = within_budget(controls.detach() + step, reach)
        pool = pool[:, torch.from_numpy(rng.permutation(count))]
    return moved(chosen)


def _lead_of_rivals(logits: Tensor, labels: Tensor) -> Tensor:
    """Unlike cross-entropy, it has a gradient however sure the model is."""
    is_label = F.one_hot(labels, logits.shape[1]).bool()
    return logits.masked_fill(is_label, -torch.inf).logsumexp(1) - (logits * is_label).sum(1)
