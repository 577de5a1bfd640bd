"""The one way in for labelled data sets."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from advshape.catalogue import MODELNET40
from advshape.errors import InputError
from advshape.formats import class_folders, hdf5, in_memory, modelnet_c, npz_sets
from advshape.formats.items import Dataset


def open_dataset(source: Any, split: str, up: str | None, classes: Sequence[str] = (), columns: Any = None) -> Dataset:
    """`split` is "test", "train" or "all". With a model's `classes`, objects of any other are left out."""
    if is_path(source):
        dataset = _stored(Path(source), split, up, numbered_classes(classes))
    else:
        dataset = in_memory.open_split(source, up, classes)
    if not dataset.items:
        raise InputError(f"{dataset.name}: it has no objects in its {split} split.")
    dataset = replace(dataset, items=[item._replace(row=row) for row, item in enumerate(dataset.items)])
    if columns is not None:
        dataset = dataset.read_with(columns=columns)
    return dataset.known_to(classes) if classes else dataset


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def _stored(path: Path, split: str, up: str | None, numbered: Sequence[str]) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_file() and path.suffix.lower() not in (".npz", *hdf5.SUFFIXES):
        raise InputError(f"{path}: a data set is a folder, an .h5 file or an .npz file.")
    if path.is_file() and path.suffix.lower() == ".npz":
        return npz_sets.open_split(path, split, up, numbered)
    if modelnet_c.files_of(path):
        return modelnet_c.open_split(path, split, up, numbered)
    if path.is_file() or hdf5.files_of(path, "all"):
        return hdf5.open_split(path, split, up, numbered)
    return class_folders.open_split(path, split, up)


def numbered_classes(classes: Sequence[str]) -> Sequence[str]:
    """What a data set's bare label numbers mean: ModelNet40's order, unless the model has other classes."""
    return MODELNET40 if set(MODELNET40) <= set(classes) else classes
