"""Arrays, in memory or in NPY and NPZ files. Nothing is ever unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.content import MAX_BYTES, Content, check_size, unit_columns

_POINT_KEYS = ("points", "xyz", "vertices", "verts", "pos", "pc", "pointcloud", "point_cloud", "data")
_MAX_CHANNELS = 16


def from_array(array: NDArray[Any]) -> Content:
    """[points, channels] or [channels, points], with x, y and z first; or records with those fields."""
    if {"x", "y", "z"} <= set(array.dtype.names or ()):
        array = np.column_stack([array[axis].ravel() for axis in "xyz"])
    if array.dtype.kind not in "fiu":
        raise InputError(f"it holds {array.dtype} values, not numbers.")
    table = array[0] if array.ndim == 3 and len(array) == 1 else array
    if table.ndim == 2 and 3 <= len(table) <= _MAX_CHANNELS < table.shape[1]:
        table = table.T
    if table.ndim != 2 or not 3 <= table.shape[1] <= _MAX_CHANNELS:
        raise InputError(f"its shape is {list(array.shape)}; one cloud is [points, 3] or [3, points].")
    check_size(len(table))
    return Content(table[:, :3], normals=unit_columns(table[:, 3:]))


def read_npy(path: Path) -> Content:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
    return from_array(np.load(path, mmap_mode="r", allow_pickle=False))


def read_npz(path: Path) -> Content:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB.")
        keys = {key.lower(): key for key in archive.files}
        if {"x", "y", "z"} <= keys.keys():
            return from_array(np.column_stack([archive[keys[axis]].ravel() for axis in "xyz"]))
        found = [keys[key] for key in _POINT_KEYS if key in keys] or archive.files
        if len(found) != 1:
            raise InputError(
                f"it is unclear which of its arrays ({', '.join(found)}) holds the points. Name it 'points'."
            )
        content = from_array(archive[found[0]])
        if "normals" in keys:
            content = content._replace(normals=from_array(archive[keys["normals"]]).points)
        faces = [archive[keys[key]] for key in ("faces", "triangles") if key in keys][:1]
        if any(array.ndim != 2 for array in faces):
            raise InputError("its faces must be a [faces, corners] array.")
        return content._replace(polygons=faces)
