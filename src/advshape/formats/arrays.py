"""Arrays, in memory or in NPY and NPZ files. Nothing is ever unpickled."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.columns import MAX_CHANNELS, Choice, chosen, listed, of_fields, of_unnamed, with_normals
from advshape.formats.content import Content, check_size, from_table
from advshape.formats.npz import Archive, open_npz

_POINT_KEYS = ("points", "xyz", "vertices", "verts", "pos", "pc", "pointcloud", "point_cloud", "data")
_OTHER_POINT_KEYS = ("positions", "position", "coord", "coords", "coordinates", "pts")
_NORMAL_KEYS = ("normals", "normal")
_FACE_KEYS = ("faces", "triangles", "face")
_FEWEST_IN_A_BATCHED_CLOUD = 128


def from_array(array: NDArray[Any], choice: Choice | None = None, from_file: bool = False) -> Content:
    """[points, channels], [channels, points] or an organised cloud; or records with fields x, y and z."""
    if names := array.dtype.names:
        check_size(array.size)
        fields = [array[names[place]].ravel() for place in of_fields(names, choice)]
        return from_table(_table(np.column_stack(fields)))
    table = _table(array)
    width = table.shape[1]
    if choice:
        places = chosen(choice, (), width)
    elif from_file:
        places = of_unnamed(table, range(1, width + 1))
    else:
        places = with_normals(table)
    if places == list(range(len(places))):
        return from_table(table[:, : len(places)])
    return from_table(table[:, places])


def _table(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "fiu":
        raise InputError(f"it holds {array.dtype} values, not numbers.")
    check_size(_point_count(array.shape))
    if array.ndim >= 3 and len(array) == 1:
        array = array[0]
    if _has_channels_first(array.shape):
        array = np.moveaxis(array, 0, -1)
    if array.ndim == 3 and not _is_organised(array[..., :3]):
        raise InputError(
            f"its shape, {list(array.shape)}, may be a batch of clouds. "
            "Save each cloud by itself or, if it is one, reshape it to [points, channels]."
        )
    return array.reshape(-1, array.shape[-1])


def _has_channels_first(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 2 and 3 <= shape[0] <= MAX_CHANNELS < min(shape[1:])


def _point_count(shape: tuple[int, ...]) -> int:
    own = shape[1:] if len(shape) >= 3 and shape[0] == 1 else shape
    if _has_channels_first(own):
        own = (*own[1:], own[0])
    if len(own) not in (2, 3) or not 3 <= own[-1] <= MAX_CHANNELS:
        raise InputError(f"its shape is {list(shape)}; one cloud is [points, 3], [3, points] or [rows, columns, 3].")
    return math.prod(own[:-1])


def _is_organised(grid: NDArray[Any]) -> bool:
    """A sensor's grid has a batch's shape. But its rows are too short to be clouds, or its neighbours lie close."""
    rows, columns, _ = grid.shape
    if min(rows, columns) < 8:
        return False
    if columns < _FEWEST_IN_A_BATCHED_CLOUD:
        return True
    rng = np.random.default_rng(0)
    row = rng.integers(rows - 1, size=5000)
    column = rng.integers(columns - 1, size=5000)
    here = grid[row, column].astype(float)
    gaps = []
    for there in (np.roll(here, 1, 0), grid[row + 1, column], grid[row, column + 1]):
        distances = np.linalg.norm(here - there, axis=1)
        measured = distances[np.isfinite(distances) & here.any(1) & there.any(1)]
        if not len(measured):
            return False
        gaps.append(np.median(measured))
    at_random, down, across = gaps
    return bool(max(down, across) < at_random / 5)


def read_npy(path: Path, choice: Choice | None = None) -> Content:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
    return from_array(np.load(path, mmap_mode="r", allow_pickle=False), choice, from_file=True)


def read_npz(path: Path, choice: Choice | None = None) -> Content:
    with open_npz(path) as archive:
        faces = [_faces(archive, name) for name in _named(archive, _FACE_KEYS)[:1]]
        content = _points(archive, choice)
        normals = _named(archive, _NORMAL_KEYS)
        if normals and not faces and len(choice or ()) < 6:
            content = content._replace(normals=_vectors(archive, normals[0], None).points)
        return content._replace(polygons=faces)


def _named(archive: Archive, keys: tuple[str, ...]) -> list[str]:
    return [name for key in keys for name in archive.names if name.lower() == key]


def _points(archive: Archive, choice: Choice | None) -> Content:
    wanted = tuple(str(column).lower() for column in choice or "xyz")
    if len(_named(archive, wanted)) == len(wanted):
        names = [archive.names[place] for place in of_fields(archive.names, choice)]
        for name in names:
            check_size(math.prod(archive.shape(name)))
        return from_table(_table(np.column_stack([archive.read(name).ravel() for name in names])))
    found = _named(archive, _POINT_KEYS) or _named(archive, _OTHER_POINT_KEYS) or archive.names
    if len(found) != 1:
        raise InputError(f"it is unclear which of its arrays ({listed(found)}) holds the points. Name it 'points'.")
    return _vectors(archive, found[0], choice)


def _vectors(archive: Archive, name: str, choice: Choice | None) -> Content:
    shape = archive.shape(name)
    check_size(shape[0] if len(shape) == 1 else _point_count(shape))  # Records have one dimension.
    return from_array(archive.read(name), choice, from_file=True)


def _faces(archive: Archive, name: str) -> NDArray[Any]:
    shape = archive.shape(name)
    if len(shape) != 2:
        raise InputError("its faces must be a [faces, corners] array.")
    check_size(faces=math.prod(shape) // 3)
    faces = archive.read(name)
    if faces.dtype.kind not in "fiu" or (faces % 1).any():
        raise InputError("its faces must be whole numbers.")
    return faces.T if shape[0] == 3 and _has_channels_first(shape) else faces
