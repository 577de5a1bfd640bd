"""Where jobs run: here, in local processes, or on a Dask cluster. Workers are sent all that they need."""

import hashlib
import os
import pickle
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch

from advshape import errors
from advshape.core.fingerprint import local_modules
from advshape.errors import InputError
from advshape.options import RunOptions
from advshape.runs.jobs import Experiment

_MOST_WORKERS, _GPU_BYTES_PER_WORKER = 16, 5 * 10**9
_IDLE_SECONDS, _CONNECT_SECONDS, _SECONDS_PER_REPORT = 20, 15, 0.5
Work = Callable[..., Any]
"""Takes a job, and optionally a function to tell the share of it that is done."""
Report = Callable[[float], None]


class Crash(NamedTuple):
    """Stands for the result of a job that took its worker down each time."""

    cause: str


class Workers(AbstractContextManager["Workers"]):
    """Runs `work` in this process."""

    def __init__(self, work: Work) -> None:
        self._work = work

    def run(self, jobs: Iterable[tuple[Any, Any]], report: Report) -> Iterator[tuple[Any, Any]]:
        """Takes pairs of a tag and a job, a few at a time, and yields each tag with its result as they finish.

        `report` is told the summed shares of the jobs that are under way, as far as they are known.
        """
        return ((tag, self._work(job, report)) for tag, job in jobs)

    def __exit__(self, *_: object) -> None:
        pass


def start_workers(experiment: Experiment, options: RunOptions) -> Workers:
    """Nothing is started until there is a job."""
    if options.scheduler:
        return _Cluster(partial(_pickled, experiment), options.scheduler)
    count = _default_count(experiment) if options.workers is None else options.workers
    return _Processes(partial(_pickled, experiment), count) if count else Workers(experiment)


def _default_count(experiment: Experiment) -> int:
    """Workers share a GPU as far as its memory goes, but only for the models whose needs are known to be small."""
    import loky

    count = min(loky.cpu_count(), _MOST_WORKERS)
    for model in experiment.models.values():
        if model.about.device.type != "cpu":
            room = torch.cuda.mem_get_info(model.about.device)[0] // _GPU_BYTES_PER_WORKER if model.runs_fused else 0
            count = min(count, room) if room > 1 else 0
    return count


def _pickled(experiment: Experiment) -> bytes:
    """With the source of the user's modules that are not installed, so that a worker needs no copy of them."""
    import cloudpickle

    victims = [model.victim for model in experiment.models.values()]
    code = [(victim.preprocess, None if victim.network else victim.module) for victim in victims]
    modules = local_modules(code, experiment.defenses, experiment.methods)
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((experiment, errors.on_command_line))
    except Exception as error:  # Each unpicklable thing raises its own.
        raise InputError(f"the model or a plug-in can't be sent to workers ({error}). Pass --workers 0.") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(1)
def _unpickled(work: bytes) -> Work:
    torch.set_num_threads(1)
    try:
        experiment, errors.on_command_line = pickle.loads(work)
    except Exception as error:
        raise InputError(f"a worker can't load the model or a plug-in: {error!r}") from error
    return experiment


@cache
def package_digest() -> str:
    sources = sorted(Path(errors.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _run_remotely(work: bytes, version: str, job: bytes) -> Any:
    if version != package_digest():
        raise InputError("a worker has another version of advshape than this machine. Install the same on all.")
    return _unpickled(work)(pickle.loads(job))


_held: list[bytes] = []


def _hold(work: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    _held.append(work)


def _run_held(job: Any, shares_file: str, slot: int) -> Any:
    shares = np.memmap(shares_file, float, "r+")
    try:
        return _unpickled(_held[0])(job, partial(shares.__setitem__, slot))
    finally:
        shares[slot] = 0


class _Processes(Workers):
    """Each process has an executor of its own, so a crash is pinned on one job and disturbs no other."""

    def __init__(self, as_bytes: Callable[[], bytes], count: int) -> None:
        self._as_bytes = lru_cache(as_bytes)
        self._count = count
        self._executors: dict[int, Any] = {}
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        self._shares = np.memmap(Path(self._scratch.name, "shares"), float, "w+", shape=count)
        # From its own thread, it warns whenever it replaces an idle or grown worker, which loses nothing.
        warnings.filterwarnings("ignore", category=UserWarning, module="loky.process_executor")

    def run(self, jobs: Iterable[tuple[Any, Any]], report: Report) -> Iterator[tuple[Any, Any]]:
        from loky import BrokenProcessPool

        waiting = iter(jobs)
        running: dict[Future[Any], tuple[int, Any, Any, bool]] = {}
        for slot, (tag, job) in enumerate(islice(waiting, self._count)):
            running[self._submit(slot, job)] = slot, tag, job, False
        while running:
            report(float(self._shares.sum()))
            for future in wait(running, _SECONDS_PER_REPORT, FIRST_COMPLETED).done:
                slot, tag, job, is_retry = running.pop(future)
                if crashed := isinstance(future.exception(), BrokenProcessPool):
                    self._executors.pop(slot).shutdown(kill_workers=True)
                    if not is_retry:
                        running[self._submit(slot, job)] = slot, tag, job, True
                        continue
                for following in islice(waiting, 1):
                    running[self._submit(slot, following[1])] = slot, *following, False
                yield tag, Crash("its worker crashed twice") if crashed else future.result()

    def _submit(self, slot: int, job: Any) -> Future[Any]:
        from loky import BrokenProcessPool, ProcessPoolExecutor

        if slot not in self._executors:
            # A worker whose parent was killed leaves once it has been idle for a while.
            single = dict.fromkeys(
                ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "IGL_NUM_THREADS"), "1"
            )
            options = {"timeout": _IDLE_SECONDS, "initializer": _hold, "initargs": (self._as_bytes(),), "env": single}
            self._executors[slot] = ProcessPoolExecutor(1, **options)
        try:
            return self._executors[slot].submit(_run_held, job, str(self._shares.filename), slot)
        except BrokenProcessPool:
            del self._executors[slot]
            return self._submit(slot, job)

    def __exit__(self, *_: object) -> None:
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)
        self._scratch.cleanup()


class _Cluster(Workers):
    def __init__(self, as_bytes: Callable[[], bytes], address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask: install advshape with its [cluster] extra.") from error
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"can't reach a Dask scheduler at {address}.") from error
        self._as_bytes = as_bytes

    @cached_property
    def _shared(self) -> Any:
        """A task and not scattered data, so that the scheduler can make it again when its worker dies."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # About its size.
            return self._client.submit(bytes, self._as_bytes(), key=f"advshape-models-{os.urandom(8).hex()}")

    def run(self, jobs: Iterable[tuple[Any, Any]], report: Report) -> Iterator[tuple[Any, Any]]:
        from distributed import KilledWorker, as_completed

        waiting = iter(jobs)
        tags: dict[Any, Any] = {}
        finishing = as_completed(loop=self._client.loop)

        def top_up() -> None:
            room = 2 * max(sum(self._client.nthreads().values()), 1) - len(tags)
            for tag, job in islice(waiting, max(room, 0)):
                future = self._client.submit(
                    _run_remotely, self._shared, package_digest(), pickle.dumps(job), pure=False
                )
                tags[future.key] = tag
                finishing.add(future)

        top_up()
        for future in finishing:
            try:
                result = future.result()
            except KilledWorker:
                result = Crash("its workers crashed")
            yield tags.pop(future.key), result
            top_up()

    def __exit__(self, *_: object) -> None:
        self._client.close()
