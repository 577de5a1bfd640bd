"""Taking one shape or many, and working on several at once."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from contextlib import nullcontext
from itertools import islice
from numbers import Real
from os import PathLike
from typing import Any, TypeVar

from advshape.kernels.threads import core_count, using_cores
from advshape.progress import bar

T = TypeVar("T")
Report = Callable[[float], None]


def as_batch(shapes: Any) -> tuple[list[Any], bool]:
    """The shapes as a list, and whether a single one was given."""
    if hasattr(shapes, "ndim"):
        return (list(shapes), False) if shapes.ndim == 3 else ([shapes], True)
    if isinstance(shapes, str | PathLike) or not isinstance(shapes, Iterable):
        return [shapes], True
    items = list(shapes)
    is_list_of_points = (
        bool(items) and isinstance(items[0], list | tuple) and all(isinstance(x, Real) for x in items[0])
    )
    return ([items], True) if is_list_of_points else (items, False)


def run_each(
    work: Callable[[Any, Report], T], items: Sequence[Any], side_by_side: bool, description: str, progress: bool
) -> Iterator[tuple[int, T]]:
    """Yield each item's index and outcome as it finishes. `work` reports the share of its item that is done.

    Side by side, each item gets one core, and the last ones share the cores that fall idle.
    """
    cores, unfinished, stopping = core_count(), len(items), threading.Event()

    def run(index: int) -> tuple[int, T]:
        nonlocal unfinished
        done = 0.0

        def report(share: float) -> None:
            nonlocal done
            if stopping.is_set():
                raise CancelledError
            if share >= min(done + 0.01, 1.0):
                with meter.get_lock():
                    meter.update(min(share - done, meter.total - meter.n))
                done = share

        with using_cores(lambda: cores // max(unfinished, 1)) if side_by_side else nullcontext():
            outcome = work(items[index], report)
        report(1.0)
        unfinished -= 1
        return index, outcome

    with bar(len(items), description, progress) as meter:
        if not side_by_side or min(cores, len(items)) <= 1:
            yield from map(run, range(len(items)))
            return
        with using_cores(lambda: cores), ThreadPoolExecutor(cores) as pool:
            # Submitted a few at a time, so that finished results don't pile up in memory.
            waiting = (pool.submit(run, index) for index in range(len(items)))
            running = set(islice(waiting, cores))
            try:
                while running:
                    finished, running = wait(running, return_when=FIRST_COMPLETED)
                    running.update(islice(waiting, len(finished)))
                    yield from (future.result() for future in finished)
            finally:
                stopping.set()
