"""Data sets with a subfolder for each class, which may hold `train` and `test` folders as ModelNet's do."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, Packed
from advshape.formats.shapes import READERS

_SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "tests": "test",
    "testing": "test",
}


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
    lists = {split: max(folder.glob(f"modelnet[14]0_{split}.txt"), default=None) for split in ("train", "test")}
    listed = {stem: split for split, path in lists.items() if path for stem in path.read_text("utf-8-sig").split()}
    files = []
    for subfolder in filter(Path.is_dir, _visible(folder.iterdir(), folder)):
        if (subfolder / "run.json").exists() or any(subfolder.glob("runs/*/run.json")):
            continue  # Results, which were written beside the classes.
        for path in _visible(subfolder.rglob("*"), folder):
            is_buffer = path.suffix.lower() == ".bin" and any(path.parent.glob("*.gltf"))
            if path.suffix.lower() in READERS and path.is_file() and not is_buffer:
                label, split = _label_and_split(path.relative_to(folder).parts[:-1])
                files += [_File(path, label, split or listed.get(path.stem))] if label else []
    if not files:
        others = "ModelNet40-C's files with their label.npy"
        raise InputError(f"{folder}: expected .h5 files, {others}, or a subfolder of shapes for each class.")
    return sorted(files, key=lambda file: (file.label, file.path))


def _label_and_split(folders: tuple[str, ...]) -> tuple[str | None, str | None]:
    """ModelNet's order is tried first, so that a class may be called "train"."""
    splits = [_SPLITS.get(re.sub(r"[ _-]?(set|data)$", "", name.lower())) for name in folders[:2]]
    if len(folders) > 1 and splits[1] and (not splits[0] or splits[0] == splits[1] or splits[1] == "test"):
        return folders[0], splits[1]
    if len(folders) > 1 and splits[0]:
        return folders[1], splits[0]
    return (None if splits[0] in ("test", "val") else folders[0]), None


def open_split(folder: Path, split: str, up: str | None) -> Dataset:
    """A folder with no test split is tested whole."""
    files = _files(folder)
    is_resampled = any(folder.glob("modelnet*_shape_names.txt"))
    is_modelnet = all(
        file.split and file.path.suffix == ".off" and file.path.stem.startswith(f"{file.label}_") for file in files
    )
    up = up or ("y" if is_resampled else "z" if is_modelnet else None)
    if split == "train" or (split == "test" and any(file.split for file in files)):
        files = [file for file in files if (file.split == "test") == (split == "test")]
    names = [file.path.relative_to(folder).as_posix() for file in files]
    items = [
        Item(name, file.label, partial(Packed.from_file, file.path, name, up), is_test=file.split == "test")
        for name, file in zip(names, files, strict=True)
    ]
    return Dataset(folder.resolve().name, items, sorted({file.label for file in files}), up is not None, is_resampled)
