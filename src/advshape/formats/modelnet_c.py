"""ModelNet40-C's published folder, which is Y up.

`data_KIND_SEVERITY.npy` is [clouds, points, 3], with 649 to 2,048 points according to the kind. `label.npy` has one
number for each cloud, and `data_original.npy` the clean clouds.
"""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from advshape.catalogue import MODELNET40
from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, Packed, class_names

ORIGINAL = "data_original.npy"
_CORRUPTED = re.compile(r"data_(\w+)_([1-5])\.npy")


def files_of(folder: Path) -> dict[tuple[str, int], Path]:
    """By kind and severity. None in a folder without the labels, whose files' names may be chance."""
    if not (folder / "label.npy").is_file():
        return {}
    matches = ((_CORRUPTED.fullmatch(path.name), path) for path in folder.glob("data_*.npy"))
    return {(match[1], int(match[2])): path for match, path in matches if match}


def open_split(folder: Path, split: str, up: str | None, numbered: Sequence[str]) -> Dataset:
    """The clean clouds, all of which are of the test split."""
    classes = numbered or MODELNET40
    labels = class_names(folder / "label.npy", _array(folder / "label.npy"), classes)
    has_clean = (folder / ORIGINAL).is_file()
    for path in [*files_of(folder).values(), *folder.glob(ORIGINAL)]:
        clouds = _array(path)
        if clouds.dtype.kind != "f" or clouds.ndim != 3 or (len(clouds), clouds.shape[2]) != (len(labels), 3):
            found = f"{clouds.dtype} of shape {list(clouds.shape)}"
            raise InputError(f"{path}: expected floats of shape [{len(labels)}, points, 3], one a label, not {found}.")
    items = [
        Item(f"test:{row}", label, partial(_clean, folder / ORIGINAL, row, up or "y"), is_test=True)
        for row, label in enumerate(labels if split != "train" else [])
    ]
    return Dataset(folder.resolve().name, items, classes, is_shuffled=True, is_final=True, has_clean=has_clean)


def corrupted(files: dict[str, Path], row: int, up: str | None) -> Packed:
    """One object's clouds from the named files, for `unpacked`."""
    clouds = {name: np.array(_array(path)[row], np.float32, order="C") for name, path in files.items()}
    return Packed(f"test:{row}", save(clouds), up or "y")


def unpacked(packed: Packed) -> dict[str, np.ndarray]:
    assert isinstance(packed.content, bytes)
    return load(packed.content)


def _clean(path: Path, row: int, up: str) -> Packed:
    if not path.is_file():
        raise InputError(f"{path.parent} has no {ORIGINAL}, and so no clean clouds.")
    return Packed(f"test:{row}", np.array(_array(path)[row]), up)


def _array(path: Path) -> np.ndarray:
    try:
        return _mapped(path, path.stat().st_mtime_ns)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: not a whole .npy file of numbers.") from error


@lru_cache(96)
def _mapped(path: Path, version: int) -> np.ndarray:
    """Each object needs a row of every file."""
    return np.lib.format.open_memmap(path, "r")
