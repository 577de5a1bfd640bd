"""A run's kept solids: a result folder for each, which a later run can judge on another model."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from advshape.atomic import replacing_files
from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, Packed
from advshape.formats.shapes import load_shape
from advshape.geometry.shape import Shape
from advshape.report.run_tables import setting_name
from advshape.runs.store import SOLIDS, RunFolder
from advshape.trials.record import read_record
from advshape.trials.result import Result

_FILES = "adversarial.stl", "clean.stl", "result.json"


def as_arrays(result: Result) -> dict[str, np.ndarray]:
    """Its files' bytes, since a worker may have no disk in common with the run."""
    if result.adversarial.mesh is None:
        return {}
    with TemporaryDirectory() as folder:
        saved = result.save(folder)
        return {f"file/{name}": np.fromfile(saved / name, np.uint8) for name in _FILES}


def write_solids(folder: RunFolder, attack: str, keys: dict[str, str]) -> dict[str, str]:
    """For each object's job key, where its solid now lies within the run's folder."""
    places = {}
    for number, (name, key) in enumerate(keys.items(), 1):
        arrays = folder.arrays(key)
        if f"file/{_FILES[0]}" in arrays:
            places[name] = f"{SOLIDS}/{attack}/{number}-" + re.sub(r"[^A-Za-z0-9_]+", "-", Path(name).stem)[:60]
            with replacing_files(folder.path / places[name], _FILES) as draft:
                for file in _FILES:
                    arrays[f"file/{file}"].tofile(draft / file)
    return places


class KeptSolids(NamedTuple):
    clean: Dataset
    attacks: dict[str, dict[str, Item]]
    """By the attack's name and the object's."""
    settings: dict[str, Any]
    """Those that the solids were made with."""


def open_solids(path: Path, summary: dict[str, Any], rows: Sequence[dict[str, Any]]) -> KeptSolids:
    """From a finished run's summary and rows."""
    kept = {tuple(a["solids"].values()): a for a in reversed(summary["attacks"]) if a.get("solids")}
    if not kept:
        raise InputError(f"{path} has no solids. Make them with --keep-solids.")
    labels = {row["object"]: row["label"] for row in rows}
    clean = {name: Item(name, label, _missing) for name, label in labels.items()}
    attacks: dict[str, dict[str, Item]] = {}
    for attack in reversed(kept.values()):
        items = attacks[setting_name(attack)] = {name: Item(name, label, _missing) for name, label in labels.items()}
        for name, place in attack["solids"].items():
            folder = path / place
            if not folder.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{path}: its summary names a solid outside its folder.")
            record = read_record(folder)
            clean[name] = Item(name, labels[name], partial(_in_input_frame, folder / "clean.stl", record))
            read = partial(_in_input_frame, folder / "adversarial.stl", record)
            items[name] = Item(name, labels[name], read, record["target"])
    listed = [item._replace(row=row) for row, item in enumerate(clean.values())]
    return KeptSolids(Dataset(summary["dataset"], listed, sorted(set(labels.values()))), attacks, record["settings"])


def _in_input_frame(path: Path, record: dict[str, Any]) -> Packed:
    stored, to_input = load_shape(path), np.array(record["to_input"])
    points = stored.points @ to_input[:3, :3].T + to_input[:3, 3]
    return Packed.of(Shape(points, stored.faces, up=record["input"]["up"], name=path.parent.name))


def _missing() -> Packed:
    raise InputError("the run kept no solid of it.")
