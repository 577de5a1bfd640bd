"""LiDAR sweeps as bare float32 rows: KITTI's x, y, z and reflectance, or the five values of nuScenes' .pcd.bin."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from advshape.errors import InputError
from advshape.formats.columns import Choice, chosen
from advshape.formats.content import Content, check_size, from_table

_OTHER_WIDTHS = (3, 5, 6, 7)
_SAMPLE_VALUES = 1 << 20
_FARTHEST = 1e8


def read(path: Path, choice: Choice | None = None) -> Content:
    width = 5 if path.name.lower().endswith(".pcd.bin") else 4
    rows, rest = divmod(path.stat().st_size, 4 * width)
    check_size(rows)
    if rest or not _has_rows_of(width, np.fromfile(path, "<f4", _SAMPLE_VALUES), bool(choice)):
        raise InputError(
            f"it doesn't hold rows of {width} float32 values: x, y, z and intensity in a .bin, and the ring too in a "
            ".pcd.bin. Save any other layout as .npy. For a glTF model, give its .gltf file."
        )
    table = np.fromfile(path, "<f4").reshape(rows, width)
    return from_table(table[:, chosen(choice, (), width)] if choice else table[:, :3])


def _has_rows_of(width: int, sample: NDArray[np.float32], in_any_order: bool) -> bool:
    """No header says so. But rows of the wrong width mix the columns, and so make their means alike."""
    values = np.nan_to_num(sample.astype(float), posinf=0, neginf=0)
    if np.abs(values).max() > _FARTHEST:
        return False
    if not in_any_order and (values[3::width] < 0).any():
        return False
    if len(values) < 32:
        return True

    def explained(columns: int) -> float:
        return values[: len(values) // columns * columns].reshape(-1, columns).mean(0).var()

    by_chance = values.var() * (0.01 + 30 / len(values))
    return max(map(explained, _OTHER_WIDTHS)) <= explained(width) + by_chance
