"""The one way in for shapes: files of any supported format, arrays, tensors and trimesh objects."""

import hashlib
import threading
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from advshape.errors import InputError
from advshape.formats.arrays import from_array
from advshape.formats.checks import checked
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
    ".glb": "scenes:read_glb",
    ".3mf": "scenes:read_3mf",
    ".pcd": "pcd:read",
    ".las": "las:read",
    ".laz": "las:read",
    ".npy": "arrays:read_npy",
    ".npz": "arrays:read_npz",
    **dict.fromkeys([".xyz", ".xyzn", ".xyzrgb", ".pts", ".txt", ".csv", ".tsv", ".asc", ".dat"], "text:read"),
}
_IMPOSTORS = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the shape. Run 'git lfs pull'.",
    b"<!doctype html": "it is a web page (HTML), not a shape. Download the file itself.",
    b"<html": "it is a web page (HTML), not a shape. Download the file itself.",
}
_changing_warnings = threading.Lock()
"""The warning filters are global, so two threads that swapped them at once would not restore them."""


def load_shape(source: Any, up: str | None = None) -> Shape:
    """Take a file, a sample's name, an array, a tensor or a trimesh object. `up` overrides the format's axis."""
    is_file = isinstance(source, str | PathLike)
    try:
        shape = source if isinstance(source, Shape) else _from_file(Path(source)) if is_file else _from_memory(source)
    except InputError as error:
        raise InputError(f"{source if is_file else 'the given shape'}: {error}") from error
    if up is None or up == shape.up:
        return shape
    to_z_up(up)
    return replace(shape, up=up)


def _from_memory(source: Any) -> Shape:
    if hasattr(source, "vertices") or hasattr(source, "graph"):
        return checked(from_trimesh(source))
    return checked(from_array(np.asarray(source.detach().cpu().double() if hasattr(source, "detach") else source)))


def _from_file(path: Path) -> Shape:
    if str(path) in SAMPLES and not path.is_file():
        return sample_shape(str(path))
    try:
        shape = checked(_read(path))
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"can't read it: {(error.strerror or str(error)).lower()}.") from error
    return replace(shape, up=shape.up or _layout_up(path), name=path.stem, file=str(path), file_sha256=digest)


def _read(path: Path) -> Content:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("it is a folder. Name the files in it." if path.is_dir() else "it is not a regular file.")
    if not 0 < size <= MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 30} GB." if size else "the file is empty.")
    with path.open("rb") as file:
        start = file.read(256).lstrip().lower()
    for signature, message in _IMPOSTORS.items():
        if start.startswith(signature):
            raise InputError(message)
    if (suffix := path.suffix.lower()) not in READERS:
        raise InputError(f"'{suffix}' is not a known format. Known: {' '.join(READERS)}")
    reader = resolve_name(f"advshape.formats.{READERS[suffix]}")
    try:
        with _changing_warnings, warnings.catch_warnings(action="ignore"):
            return reader(path)
    except InputError:
        raise
    except Exception as error:  # Each library has its own exceptions for a damaged file.
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(f"it is damaged, or not a {suffix} file ({detail}).") from error


def _layout_up(path: Path) -> str | None:
    """Files of modelnet40_normal_resampled are Y up, and are known by the list of classes above their folder."""
    in_resampled = path.suffix == ".txt" and any(path.resolve().parent.parent.glob("modelnet*_shape_names.txt"))
    return "y" if in_resampled else None
