"""Data sets with a subfolder for each class, which may hold `train` and `test` folders as ModelNet's do."""

import hashlib
import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.atomic import replacing
from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, Packed
from advshape.formats.labelled import LabelledClouds
from advshape.formats.shapes import READERS, load_shape
from advshape.progress import bar

log = logging.getLogger(__name__)
_CACHE_FORMAT = 1
_SPLITS = ("train", "val", "test")


def _visible(paths: Iterable[Path], root: Path) -> list[Path]:
    return sorted(
        path for path in paths if not any(part.startswith((".", "__")) for part in path.relative_to(root).parts)
    )


class _File(NamedTuple):
    path: Path
    label: str
    split: str | None


def _files(folder: Path) -> list[_File]:
    """From `class/file`, `class/split/file` or `split/class/file`."""
    # modelnet40_normal_resampled gives its split as lists of stems.
    lists = {split: max(folder.glob(f"modelnet[14]0_{split}.txt"), default=None) for split in _SPLITS}
    listed = {stem: split for split, path in lists.items() if path for stem in path.read_text("utf-8-sig").split()}
    files = []
    for subfolder in filter(Path.is_dir, _visible(folder.iterdir(), folder)):
        for path in _visible(subfolder.rglob("*"), folder):
            parts = path.relative_to(folder).parts[:-1]
            split = next((part for part in parts[:2] if part in _SPLITS), listed.get(path.stem))
            if (
                (names := [part for part in parts if part != split])
                and path.suffix.lower() in READERS
                and path.is_file()
            ):
                files.append(_File(path, names[0], split))
    if not files:
        raise InputError(f"{folder}: expected .h5 files, or a subfolder of shapes for each class.")
    return sorted(files, key=lambda file: (file.label, file.path))


def open_split(folder: Path, split: str, up: str | None) -> Dataset:
    """A folder with no test split is tested whole."""
    files, is_resampled = _files(folder), any(folder.glob("modelnet*_shape_names.txt"))
    is_modelnet = all(
        file.split and file.path.suffix == ".off" and file.path.stem.startswith(f"{file.label}_") for file in files
    )
    up = up or ("y" if is_resampled else "z" if is_modelnet else None)
    if split == "train" or (split == "test" and any(file.split for file in files)):
        files = [file for file in files if (file.split == "test") == (split == "test")]
    names = [file.path.relative_to(folder).as_posix() for file in files]
    items = [
        Item(name, file.label, partial(Packed.from_file, file.path, name, up))
        for name, file in zip(names, files, strict=True)
    ]
    return Dataset(folder.resolve().name, items, sorted({file.label for file in files}), up is not None, is_resampled)


def load_splits(folder: Path, up: str | None, points: int, cache: Path, progress: bool) -> dict[str, LabelledClouds]:
    """`points` from each shape, as "train" and, if the set has one, "test". Samples are kept in `cache`."""
    files = _files(folder)
    classes, clouds, kept = tuple(dict.fromkeys(file.label for file in files)), [], []
    with bar(len(files), "sampling", progress) as meter:
        for file in files:
            try:
                clouds.append(_cached_sample(file.path, up, points, cache))
                kept.append(file)
            except InputError as error:
                log.warning("left out %s", error)
            meter.update()
    if missing := set(classes) - {file.label for file in kept}:
        raise InputError(f"{folder}: none of the files of '{min(missing)}' could be read.")
    labels, names = (
        [classes.index(file.label) for file in kept],
        [file.path.relative_to(folder).as_posix() for file in kept],
    )
    whole = LabelledClouds(np.stack(clouds), np.array(labels), classes, np.array(names))
    for_test = np.array([file.split == "test" for file in kept])
    return {"train": whole[~for_test]} | ({"test": whole[for_test]} if for_test.any() else {})


def _cached_sample(path: Path, up: str | None, points: int, cache: Path) -> NDArray[np.float32]:
    status = path.stat()
    key = repr((_CACHE_FORMAT, str(path.resolve()), status.st_size, status.st_mtime_ns, up, points))
    entry = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy"
    if not entry.exists():
        shape = load_shape(path, up)
        sample = shape.frame.points(shape.sample(points, shape.rng(0, "training")).points)
        with replacing(entry) as draft:
            np.save(draft, np.resize(sample, (points, 3)).astype(np.float32))
    return np.load(entry)
