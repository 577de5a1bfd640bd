"""Labelled clouds in IF-Defense's .npz layout, which is Y up: `test_pc`, `test_label` and `target_label`."""

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from advshape.atomic import replacing
from advshape.errors import InputError
from advshape.formats.content import MAX_BYTES
from advshape.formats.items import Dataset, Item, Packed, class_names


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
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
            return {
                key: archive[key]
                for key in archive.files
                if key.endswith(("t_pc", "n_pc", "_label", "classes", "evaluated"))
            }
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable .npz file of plain arrays ({error}).") from error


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
