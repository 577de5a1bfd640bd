"""Limits on how points may move. Shifts and normals are [..., 3]; normals have unit length."""

from typing import Literal

import torch
from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import shifts as cpu


def dots(a: Tensor, b: Tensor) -> Tensor:
    """[..., 1] dot products. A product with ones is several times quicker than `sum` over so short an axis."""
    return (a * b) @ a.new_ones(3, 1)


def within_budget(shift: Tensor, budget: float) -> Tensor:
    """Scale any shift longer than `budget` back to it."""
    return shift * (budget * dots(shift, shift).clamp(min=budget**2).rsqrt())


def outside_and_within(
    shift: Tensor, normals: Tensor, budget: float, inward: Literal["project", "reset"], backend: Backend
) -> Tensor:
    """Slide inward shifts onto the tangent plane, where a scanner sees them, or undo them; then keep the budget."""
    if backend.is_compiled_for(shift):
        limited = shift.detach().numpy().copy()
        cpu.limit(limited.ravel(), normals.numpy().ravel(), budget, inward == "reset")
        return torch.from_numpy(limited)
    outward = dots(shift, normals)
    return within_budget(
        shift * (outward >= 0) if inward == "reset" else shift - outward.clamp(max=0) * normals, budget
    )
