"""Labelled clouds in IF-Defense's .npz layout, which is Y up: `test_pc`, `test_label` and `target_label`."""

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from advshape.atomic import replacing
from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, Packed, class_names
from advshape.formats.npz import open_npz


def open_split(path: Path, split: str, up: str | None, numbered: Sequence[str]) -> Dataset:
    arrays, items = _read(path), []
    classes = arrays["classes"].tolist() if "classes" in arrays else numbered
    for part in [name for name in ("train", "test") if split in (name, "all") and f"{name}_pc" in arrays] or [split]:
        clouds, labels = (arrays.get(f"{part}_{key}") for key in ("pc", "label"))
        if clouds is None or labels is None or clouds.ndim != 3 or len(clouds) != labels.size:
            raise InputError(
                f"{path}: it needs '{part}_pc' of [clouds, points, 3], and '{part}_label' with one label a cloud."
            )
        targets = arrays.get("target_label", labels) if part == "test" else labels
        if targets.size != labels.size:
            raise InputError(f"{path}: 'target_label' must have one class for each cloud.")
        names = (
            class_names(path, numbers, classes)
            for numbers in (labels, np.where(targets.ravel() < 0, labels.ravel(), targets.ravel()))
        )
        for row, (label, target) in enumerate(zip(*names, strict=True)):
            name = f"{part}:{row}"
            read = partial(Packed, name, clouds[row], up or "y")
            items.append(Item(name, label, read, None if target == label else target, is_test=part == "test"))
    # A run's own export holds the very clouds that were judged.
    return Dataset(path.name, items, classes, is_shuffled=True, is_final="evaluated" in arrays)


def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        with open_npz(path) as archive:
            wanted = (
                name for name in archive.names if name.endswith(("t_pc", "n_pc", "_label", "classes", "evaluated"))
            )
            return {name: archive.read(name) for name in wanted}
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def write(path: Path, clouds: Iterable[np.ndarray], shape: tuple[int, int], others: Mapping[str, np.ndarray]) -> None:
    """`test_pc` is [*shape, 3], and is written cloud by cloud. A short cloud is filled by repeating its points."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (*shape, 3)}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        with archive.open("test_pc.npy", "w", force_zip64=True) as entry:
            np.lib.format.write_array_header_1_0(entry, header)
            for cloud in clouds:
                entry.write(np.resize(cloud, (shape[1], 3)).astype("<f4").tobytes())
        for key, array in others.items():
            with archive.open(f"{key}.npy", "w") as entry:
                np.save(entry, array)
