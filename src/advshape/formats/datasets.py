"""The one way in for labelled data sets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from advshape.errors import InputError
from advshape.formats import class_folders, hdf5, npz_sets
from advshape.formats.items import Dataset


def open_dataset(path: Path, split: str, up: str | None, numbered: Sequence[str]) -> Dataset:
    """`split` is "test", "train" or "all". `numbered` names the labels of a file that gives only their numbers."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_file() and path.suffix.lower() not in (".npz", *hdf5.SUFFIXES):
        raise InputError(f"{path}: a data set is a folder, an .h5 file or an .npz file.")
    if path.is_file() and path.suffix.lower() == ".npz":
        dataset = npz_sets.open_split(path, split, up, numbered)
    elif path.is_file() or hdf5.files_of(path, "all"):
        dataset = hdf5.open_split(path, split, up, numbered)
    else:
        dataset = class_folders.open_split(path, split, up)
    if not dataset.items:
        raise InputError(f"{path}: it has no objects in its {split} split.")
    return replace(dataset, items=[item._replace(row=row) for row, item in enumerate(dataset.items)])
