"""Labelled clouds that the caller already holds: arrays with labels, or a PyTorch `Dataset`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, Packed, class_names

_NAME = "the given data"
_CLOUD_KEYS = "points", "pos", "pointcloud", "point_cloud", "cloud", "xyz"
_LABEL_KEYS = "label", "y", "category", "target"


def open_split(data: Any, up: str | None, numbered: Sequence[str]) -> Dataset:
    """`data` is a tuple of clouds and labels, or a sequence of objects that each hold a cloud and its label.

    Each is read once, so a data set that draws its points at random gives every attack the same.
    """
    if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], tuple | Mapping):
        clouds, labels = data
        if len(clouds) != len(labels):
            raise InputError(f"{_NAME} has {len(clouds)} clouds, but {len(labels)} labels.")
        pairs = list(zip(clouds, labels, strict=True))
    elif hasattr(data, "__len__") and hasattr(data, "__getitem__") and not hasattr(data, "ndim"):
        pairs = [_cloud_and_label(data[row]) for row in range(len(data))]
    else:
        raise InputError("a data set is a path, a tuple of clouds and their labels, or a PyTorch Dataset.")
    items = [
        Item(str(row), _class_name(label, numbered), partial(Packed, str(row), _array(cloud), up), is_test=True)
        for row, (cloud, label) in enumerate(pairs)
    ]
    return Dataset(_NAME, items, list(dict.fromkeys(item.label for item in items)), up is not None, is_shuffled=True)


def _cloud_and_label(entry: Any) -> tuple[Any, Any]:
    if isinstance(entry, tuple | list) and len(entry) >= 2:
        return entry[0], entry[1]
    fields = (
        entry if isinstance(entry, Mapping) else {key: getattr(entry, key, None) for key in _CLOUD_KEYS + _LABEL_KEYS}
    )
    cloud, label = (
        next((fields[k] for k in keys if fields.get(k) is not None), None) for keys in (_CLOUD_KEYS, _LABEL_KEYS)
    )
    if cloud is None or label is None:
        raise InputError(f"each entry of {_NAME} must be a cloud and its label: a pair, or 'points' and 'label'.")
    return cloud, label


def _class_name(label: Any, numbered: Sequence[str]) -> str:
    label = _array(label)
    if label.size != 1:
        raise InputError(f"each label of {_NAME} must be one class, by name or by number.")
    return str(label.item()) if label.dtype.kind == "U" else class_names(Path(_NAME), label, numbered)[0]


def _array(values: Any) -> np.ndarray:
    return np.array(values.detach().cpu().numpy() if hasattr(values, "detach") else values)
