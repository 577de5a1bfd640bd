"""What a picture shows of a finished run's objects: the simplified views that its jobs keep."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from advshape.errors import InputError, unknown_name
from advshape.report.rendering import Geometry
from advshape.report.sheet import Exhibit
from advshape.report.views import CAPTIONS, FULL_COLOUR, Arrays, views_of
from advshape.report.wording import attack_name, behind
from advshape.runs.store import RunFolder

if TYPE_CHECKING:
    from advshape.metrics.rows import Row

INDEX = "exports/.index.json"


def job_index(rows: Sequence["Row"]) -> dict[str, Any]:
    """For each object, the key and the name of each job that has views of it."""
    index: dict[str, dict[str, str]] = {}
    for row in rows:
        if row.points:
            name = f"{attack_name(row.setting._asdict())} on {behind(row.setting.model, row.setting.known)}"
            index.setdefault(row.object, {}).setdefault(row.key, name)
    return index


def of_run(path: Path, names: Sequence[str], change: bool) -> list[Exhibit]:
    """One for each named object and attack."""
    folder = RunFolder(path)
    if not (index := folder.read(INDEX).get("jobs")):
        raise InputError(f"{path} has no pictures of attacked objects. If it is an older run, repeat its command.")
    if not names:
        raise InputError(f"{path} is a run. Choose from its objects with --object, such as '{next(iter(index))}'.")
    exhibits = []
    for name in names:
        if name not in index:
            raise unknown_name("attacked object", name, get_close_matches(name, index, cutoff=0))
        for key, attack in index[name].items():
            if not folder.record(key):
                raise InputError(f"{path} has lost the job of '{name}'. Repeat its command to make it again.")
            views = views_of(folder.arrays(key))
            parts = {CAPTIONS[view]: _geometry(views[view], change) for view in views if view != "scan"}
            exhibits.append(Exhibit(f"{name}: {attack}", parts, f"{FULL_COLOUR} radii or more" if change else None))
    return exhibits


def _geometry(view: Arrays, change: bool) -> Geometry:
    faces = view["faces"].astype(np.int64) if "faces" in view else None
    return Geometry(view["vertices"].astype(float), faces, view["moved"] / 255 if change and "moved" in view else None)
