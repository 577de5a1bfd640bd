"""Labelled clouds in the layout of modelnet40_ply_hdf5_2048 and of ScanObjectNN, which are Y up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, Packed, class_names

SUFFIXES = (".h5", ".hdf5")
_BLOCK_ROWS = 128
_SCANOBJECTNN = "bag bin box cabinet chair desk display door shelf table bed pillow sink sofa toilet"


def files_of(folder: Path, split: str) -> list[Path]:
    """The set's own file lists are ignored: they name a folder that users rename."""
    files = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    names = "".join(path.name for path in files).lower()
    if split == "all" or (split == "test" and "train" not in names and "test" not in names):
        return files
    return [path for path in files if split in path.name.lower()]


def open_split(path: Path, split: str, up: str | None, numbered: Sequence[str]) -> Dataset:
    """A folder's split, or one whole file."""
    files, classes = _files_and_classes(path, split, numbered)
    items, are_scans = [], False
    for source in files:
        with _opened(source) as file:
            labels = class_names(source, file["label"][:], classes)
            are_scans = "mask" in file or "objectdataset" in source.name
        is_test = "test" in source.name.lower()
        for row, label in enumerate(labels):
            items.append(Item(f"{source.stem}:{row}", label, partial(_row, source, row, up or "y"), is_test=is_test))
    return Dataset(path.resolve().name, items, classes, is_shuffled=True, is_final=True, is_open_scans=are_scans)


def _files_and_classes(path: Path, split: str, numbered: Sequence[str]) -> tuple[list[Path], tuple[str, ...]]:
    files = [path] if path.is_file() else files_of(path, split)
    names = (path.parent if path.is_file() else path) / "shape_names.txt"
    if not files:
        raise InputError(f"{path}: it has no *{split}*.h5 files.")
    variants = {file.stem.partition("objectdataset")[2] for file in files if "objectdataset" in file.name}
    if len(variants) > 1:
        raise InputError(f"{path}: it holds several variants of ScanObjectNN. Name one, such as {files[0]}.")
    if names.is_file():
        return files, tuple(name.strip() for name in names.read_text("utf-8-sig").splitlines() if name.strip())
    # A model with 15 classes was trained on this set, whatever it calls them.
    if variants and len(numbered) != len(_SCANOBJECTNN.split()):
        return files, tuple(_SCANOBJECTNN.split())
    if not numbered:
        raise InputError(f"{path}: it needs a shape_names.txt with one class a line.")
    return files, tuple(numbered)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path) as file:
            shape = file["data"].shape
            if len(shape) != 3 or shape[2] < 3 or shape[0] != file["label"].size:
                raise InputError(f"{path}: 'data' must be of shape [clouds, points, 3], with one label a cloud.")
            yield file
    except (OSError, KeyError) as error:
        raise InputError(f"{path}: not an HDF5 file with 'data' and 'label' arrays.") from error


def _row(path: Path, row: int, up: str) -> Packed:
    block = _block(path, path.stat().st_mtime_ns, row // _BLOCK_ROWS * _BLOCK_ROWS)
    return Packed(f"{path.stem}:{row}", block[row % _BLOCK_ROWS].copy(), up)


@lru_cache(1)
def _block(path: Path, version: int, first: int) -> np.ndarray:
    """In a compressed file, one row takes as long to read as many."""
    with _opened(path) as file:
        return np.dstack([file[key][first : first + _BLOCK_ROWS] for key in ("data", "normal") if key in file])
