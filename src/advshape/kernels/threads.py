"""Spreads independent work over cores with threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch

T = TypeVar("T")
_allowance = threading.local()


def core_count() -> int:
    """The cores that this thread may use; by default, PyTorch's thread count."""
    share: Callable[[], int] = getattr(_allowance, "share", torch.get_num_threads)
    return share()


@contextmanager
def using_cores(share: Callable[[], int]) -> Iterator[None]:
    """Give the kernels `share()` cores and PyTorch one, whose idle workers would spin on the rest."""
    before = torch.get_num_threads()
    outer = getattr(_allowance, "share", torch.get_num_threads)
    _allowance.share = share
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        _allowance.share = outer


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, thread_name_prefix="advshape-kernel")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A forked child has none of the pool's threads.


def in_chunks(work: Callable[[range], T], count: int) -> list[T]:
    """Split `range(count)` into one chunk a core, and return each chunk's result in order."""
    chunks = max(1, min(count, core_count()))
    others = [_pool().submit(work, range(first, count, chunks)) for first in range(1, chunks)]
    return [work(range(0, count, chunks)), *(other.result() for other in others)]


def for_each(work: Callable[[int], T], count: int) -> list[T]:
    if count == 1:
        return [work(0)]
    chunks = in_chunks(lambda chunk: [work(item) for item in chunk], count)
    return [chunks[item % len(chunks)][item // len(chunks)] for item in range(count)]


def on_all_cores(work: Callable[..., T], *columns: Sequence[Any]) -> list[T]:
    """As `map`."""
    rows = list(zip(*columns, strict=True))
    return for_each(lambda number: work(*rows[number]), len(rows))
