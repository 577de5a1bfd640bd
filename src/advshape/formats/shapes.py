"""The one way in for shapes: files of any supported format, arrays, tensors and trimesh objects."""

import hashlib
import re
import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from advshape.errors import InputError
from advshape.formats.arrays import from_array
from advshape.formats.checks import checked
from advshape.formats.columns import Choice, parse
from advshape.formats.content import MAX_BYTES, Content
from advshape.formats.scenes import from_trimesh
from advshape.geometry.axes import to_z_up
from advshape.geometry.samples import SAMPLES, sample_shape
from advshape.geometry.shape import Shape

READERS = {
    ".off": "off:read",
    ".stl": "stl:read",
    ".obj": "obj:read",
    ".ply": "ply:read",
    ".glb": "gltf:read",
    ".gltf": "gltf:read",
    ".3mf": "threemf:read",
    ".pcd": "pcd:read",
    ".las": "las:read",
    ".laz": "las:read",
    ".bin": "lidar_bin:read",
    ".npy": "arrays:read_npy",
    ".npz": "arrays:read_npz",
    **dict.fromkeys([".xyz", ".xyzn", ".xyzrgb", ".pts", ".txt", ".csv", ".tsv", ".asc", ".dat"], "text:read"),
}
_WITH_COLUMNS = ("text:", "arrays:", "ply:", "pcd:", "lidar_bin:")
_NO_COLUMNS = "it has no columns to choose from. Leave out --columns."
_IMPOSTORS = {
    rb"\s*version https://git-lfs": "it is a Git LFS pointer, not the shape. Run 'git lfs pull'.",
    rb"\s*<(!doctype )?html": "it is a web page (HTML), not a shape. Download the file itself.",
    rb"\xff\xfe([\t-~]\0){2}|\xfe\xff(\0[\t-~]){2}": "it is UTF-16 text. Save it as UTF-8.",
}
_changing_warnings = threading.Lock()
"""The warning filters are global, so two threads that swapped them at once would not restore them."""


def load_shape(source: Any, up: str | None = None, columns: str | Sequence[int | str] | None = None) -> Shape:
    """Take a file, a sample's name, an array, a tensor or a trimesh object.

    Args:
        up: Overrides the format's axis: "x", "y", "z", "-x", "-y" or "-z".
        columns: A table's x, y and z, and optionally its normals, by name or by number from 1: "2,3,4".
    """
    if up is not None:
        to_z_up(up)
    choice = None if columns is None else parse(columns)
    is_file = isinstance(source, str | PathLike)
    try:
        shape = _from_file(Path(source), choice) if is_file else _from_memory(source, choice)
    except InputError as error:
        raise InputError(f"{source if is_file else 'the given shape'}: {error}") from error
    return shape if up in (None, shape.up) else replace(shape, up=up)


def _from_memory(source: Any, choice: Choice | None) -> Shape:
    if isinstance(source, Shape):
        return source
    if hasattr(source, "vertices") or hasattr(source, "graph"):
        if choice:
            raise InputError(_NO_COLUMNS)
        return checked(from_trimesh(source))
    array = np.asarray(source.detach().cpu().double() if hasattr(source, "detach") else source)
    return checked(from_array(array, choice))


def _from_file(path: Path, choice: Choice | None) -> Shape:
    if str(path) in SAMPLES and not path.is_file():
        if choice:
            raise InputError(_NO_COLUMNS)
        return sample_shape(str(path))
    try:
        shape = checked(_read(path, choice))
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"can't read it: {(error.strerror or str(error)).lower()}.") from error
    return replace(shape, up=shape.up or _layout_up(path), name=path.stem, file=str(path), file_sha256=digest)


def _read(path: Path, choice: Choice | None) -> Content:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("it is a folder. Name the files in it." if path.is_dir() else "it is not a regular file.")
    if not 0 < size <= MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 30} GB." if size else "the file is empty.")
    with path.open("rb") as file:
        start = file.read(256).lower()
    for signature, message in _IMPOSTORS.items():
        if re.match(signature, start):
            raise InputError(message)
    if (suffix := path.suffix.lower()) not in READERS:
        raise InputError(f"'{suffix}' is not a known format. Known: {' '.join(READERS)}")
    if choice and not READERS[suffix].startswith(_WITH_COLUMNS):
        raise InputError(_NO_COLUMNS)
    reader = resolve_name(f"advshape.formats.{READERS[suffix]}")
    try:
        with _changing_warnings, warnings.catch_warnings(action="ignore"):
            return reader(path, choice) if choice else reader(path)
    except InputError:
        raise
    except MemoryError as error:
        raise InputError("there isn't enough free memory to read it.") from error
    except Exception as error:  # Each library has its own exceptions for a damaged file.
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(f"it is damaged, or not a {suffix} file ({detail}).") from error


def _layout_up(path: Path) -> str | None:
    """Files of modelnet40_normal_resampled are Y up, and are known by the list of classes above their folder."""
    in_resampled = path.suffix == ".txt" and any(path.resolve().parent.parent.glob("modelnet*_shape_names.txt"))
    return "y" if in_resampled else None
