"""The last few results of a slow step, for the next attack on the same object."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
_KEPT = 2


class Recent(Generic[T]):
    """Unlike `lru_cache`, it keeps only a key and not the arguments, which may be huge."""

    def __init__(self) -> None:
        self._entries: list[tuple[Hashable, T]] = []

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        for known, value in self._entries:
            if known == key:
                return value
        value = make()
        self._entries = [(key, value), *self._entries][:_KEPT]
        return value
