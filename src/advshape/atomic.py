"""Writes that either finish or leave the old content in place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def _draft_in(folder: Path, suffix: str = "") -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        yield Path(scratch, f"draft{suffix}")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path; the file made there becomes `target` if the block succeeds."""
    with _draft_in(target.parent, target.suffix) as draft:
        yield draft
        draft.replace(target)


@contextmanager
def replacing_files(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder; if the block succeeds, its files replace all of `names` in `folder`.

    The last name marks the set as whole, so it is removed first and comes back last. Other files are left alone.
    """
    exists = folder.is_dir()
    with _draft_in(folder if exists else folder.parent) as draft:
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
