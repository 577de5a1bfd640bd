"""Keeps weights in the kernels' own layout for as long as they don't change."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.cpu.vector_ir import HAS_BFLOAT16, HAS_FIXED_POINT

T = TypeVar("T")


class PackCache(Generic[T]):
    generation = 0
    """Raising it has all weights packed again. PyTorch doesn't count a change that is made through `.data`."""

    def __init__(self) -> None:
        self._entries: dict[bool, tuple[object, T]] = {}

    def get(self, weights: Sequence[Tensor], backend: Backend, pack: Callable[[bool], T]) -> T:
        """`pack` is told whether it may use 16 bits or fewer."""
        half = backend.allows_16_bits and (HAS_BFLOAT16 or HAS_FIXED_POINT)
        state = PackCache.generation, [(weight.data_ptr(), weight._version, weight.requires_grad) for weight in weights]
        if half not in self._entries or self._entries[half][0] != state:
            self._entries[half] = state, pack(half)
        return self._entries[half][1]

    def __getstate__(self) -> dict[str, object]:
        return {"_entries": {}}
