"""Working on several objects at once, in threads."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from contextlib import nullcontext
from itertools import islice
from typing import Any, TypeVar

from advshape.kernels.threads import core_count, using_cores
from advshape.progress import bar

T = TypeVar("T")


def run_each(
    work: Callable[[Any, Callable[[float], None]], T],
    items: Sequence[Any],
    side_by_side: bool,
    description: str,
    progress: bool,
) -> Iterator[tuple[int, T]]:
    """Yield each item's index and outcome as it finishes. `work` reports the share of its item that is done.

    Side by side, each item gets one core, and the last ones share the cores that fall idle.
    """
    cores = core_count()
    unfinished = len(items)
    stopping = threading.Event()

    def run(index: int) -> tuple[int, T]:
        nonlocal unfinished
        done = 0.0

        def report(share: float) -> None:
            nonlocal done
            if stopping.is_set():
                raise CancelledError
            if share > done:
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
