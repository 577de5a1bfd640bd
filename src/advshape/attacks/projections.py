"""Limits on how points may move. Shifts and normals are [..., 3]; normals have unit length."""

from torch import Tensor


def dots(a: Tensor, b: Tensor) -> Tensor:
    """[..., 1] dot products. A product with ones is several times quicker than `sum` over so short an axis."""
    return (a * b) @ a.new_ones(3, 1)


def slide_inward(shift: Tensor, normals: Tensor) -> Tensor:
    """Slide inward shifts onto the tangent plane, where a scanner can still see them."""
    return shift - dots(shift, normals).clamp(max=0) * normals


def reset_inward(shift: Tensor, normals: Tensor) -> Tensor:
    """Undo inward shifts altogether."""
    return shift * (dots(shift, normals) >= 0)


def within_budget(shift: Tensor, budget: float) -> Tensor:
    """Scale any shift longer than `budget` back to it."""
    return shift * (budget * dots(shift, shift).clamp(min=budget**2).rsqrt())
