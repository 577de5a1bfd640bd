"""Writes that lose nothing: they finish or leave the old content in place, and never replace an input."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from advshape.errors import InputError


def check_not_inputs(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    """`inputs` may hold anything; only the paths among them count."""
    existing = [path for path in outputs if path.is_file()]
    for given in inputs:
        if isinstance(given, str | PathLike) and Path(given).is_file() and any(map(Path(given).samefile, existing)):
            raise InputError(f"{given} is an input, and the results would replace it. Choose another --out.")


@contextmanager
def owning(lock: Path, what: Path) -> Iterator[None]:
    """Keep other processes from writing `what`. The system frees the lock even if this process is killed."""
    from filelock import FileLock, Timeout

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise InputError(f"{what} is in use by another run. Wait for it, or choose another --out.") from None
    with held:
        yield


@contextmanager
def _draft_for(target: Path, folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            yield Path(scratch, f"draft{target.suffix}")
    except OSError as error:
        error.filename = str(target)  # A full disk names no file, and the draft's name means nothing to the user.
        raise


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path; the file made there becomes `target` if the block succeeds."""
    with _draft_for(target, target.parent) as draft:
        yield draft
        draft.replace(target)


@contextmanager
def replacing_files(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder; if the block succeeds, its files replace all of `names` in `folder`.

    The last name marks the set as whole, so it is removed first and comes back last. Other files are left alone.
    """
    exists = folder.is_dir()
    with _draft_for(folder, folder if exists else folder.parent) as draft:
        draft.mkdir()
        yield draft
        if not exists:
            draft.rename(folder)
            return
        for name in reversed(names):
            (folder / name).unlink(missing_ok=True)
        for name in names:
            if (draft / name).exists():
                (draft / name).rename(folder / name)
