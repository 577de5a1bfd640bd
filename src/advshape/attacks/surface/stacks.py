"""Objects side by side: a named tuple of tensors for each becomes one tuple, with the objects along a first axis."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T", bound=tuple[Any, ...])


def stacked(parts: Sequence[T], device: torch.device) -> T:
    return _mapped(lambda *tensors: torch.stack(tensors).to(device), *parts)


def unstacked(stack: T, number: int) -> T:
    return _mapped(lambda tensor: tensor[number].detach(), stack)


def _mapped(function: Callable[..., Tensor], *parts: Any) -> Any:
    if isinstance(parts[0], Tensor):
        return function(*parts)
    return type(parts[0])(*(_mapped(function, *fields) for fields in zip(*parts, strict=True)))
