"""Data sets with a subfolder for each class, which may hold `train` and `test` folders as ModelNet's do."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from advshape.atomic import replacing
from advshape.errors import InputError
from advshape.formats.labelled import LabelledClouds
from advshape.formats.shapes import READERS, load_shape
from advshape.progress import bar

log = logging.getLogger(__name__)
_CACHE_FORMAT = 1


def _visible(paths: Iterable[Path], root: Path) -> list[Path]:
    return sorted(
        path for path in paths if not any(part.startswith((".", "__")) for part in path.relative_to(root).parts)
    )


def _files_by_class(folder: Path) -> dict[str, list[Path]]:
    found = {
        subfolder.name: [
            p for p in _visible(subfolder.rglob("*"), folder) if p.suffix.lower() in READERS and p.is_file()
        ]
        for subfolder in _visible(folder.iterdir(), folder)
        if subfolder.is_dir()
    }
    return {name: files for name, files in found.items() if files}


def _listed_for_test(folder: Path) -> set[str]:
    """modelnet40_normal_resampled gives its split as lists of stems."""
    return {stem for path in folder.glob("modelnet40_test.txt") for stem in path.read_text("utf-8-sig").split()}


def load_splits(folder: Path, up: str | None, points: int, cache: Path, progress: bool) -> dict[str, LabelledClouds]:
    """`points` from each shape, as "train" and, if the set has one, "test". Samples are kept in `cache`."""
    by_class = _files_by_class(folder)
    if {"train", "test"} <= by_class.keys() or len(by_class) < 2:
        raise InputError(f"{folder}: expected .h5 files, or a subfolder of shapes for each of at least two classes.")
    files = [(label, path) for label, paths in enumerate(by_class.values()) for path in paths]
    clouds, kept = [], []
    with bar(len(files), "sampling", progress) as meter:
        for label, path in files:
            try:
                clouds.append(_cached_sample(path, up, points, cache))
                kept.append((label, path.relative_to(folder)))
            except InputError as error:
                log.warning("left out %s", error)
            meter.update()
    labels, names = np.array([label for label, _ in kept]), np.array([path.as_posix() for _, path in kept])
    if missing := [name for label, name in enumerate(by_class) if label not in labels]:
        raise InputError(f"{folder / missing[0]}: none of its files could be read.")
    whole, listed = LabelledClouds(np.stack(clouds), labels, tuple(by_class), names), _listed_for_test(folder)
    for_test = np.array([path.parts[1] == "test" or path.stem in listed for _, path in kept])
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
