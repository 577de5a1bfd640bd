"""Labelled clouds in the layout of modelnet40_ply_hdf5_2048, which is Y up."""

from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.labelled import LabelledClouds
from advshape.geometry.axes import to_z_up


def has_split(folder: Path, split: str) -> bool:
    return any(folder.glob(f"*{split}*.h5"))


def load_split(folder: Path, split: str, up: str | None = None) -> LabelledClouds:
    """Read `*train*.h5` or `*test*.h5`. The set's own file lists are ignored: they name a folder that users rename."""
    names = folder / "shape_names.txt"
    if not has_split(folder, split) or not names.is_file():
        raise InputError(f"{folder}: expected a folder with *{split}*.h5 files and shape_names.txt.")
    classes = tuple(name.strip() for name in names.read_text("utf-8-sig").splitlines() if name.strip())
    parts = [_read(path, len(classes)) for path in sorted(folder.glob(f"*{split}*.h5"))]
    if len({points.shape[1] for points, _ in parts}) > 1:
        raise InputError(f"{folder}: the {split} files hold clouds of different sizes.")
    points, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    rows = np.arange(len(labels)).astype(str)
    return LabelledClouds(points @ to_z_up(up or "y").T.astype(np.float32), labels, classes, rows)


def _read(path: Path, class_count: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    try:
        with h5py.File(path) as file:
            points, labels = np.asarray(file["data"], np.float32), np.asarray(file["label"], np.int64).ravel()
    except (OSError, KeyError) as error:
        raise InputError(f"{path}: not an HDF5 file with 'data' and 'label' arrays.") from error
    if points.ndim != 3 or points.shape[2] < 3 or len(points) != len(labels) or not np.isfinite(points).all():
        raise InputError(f"{path}: 'data' must be finite, of shape [clouds, points, 3], with one label a cloud.")
    if ((labels < 0) | (labels >= class_count)).any():
        raise InputError(f"{path}: has labels outside the {class_count} classes of shape_names.txt.")
    return points[..., :3], labels
