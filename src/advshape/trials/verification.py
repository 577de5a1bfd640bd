"""Judging real scans of a printed result."""

import logging
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from advshape.core.goal import Goal
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.axes import to_z_up
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.fragments import main_body
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.registration import register
from advshape.geometry.scanner import SCAN_SIZE, Scanner
from advshape.geometry.shape import Shape
from advshape.judge.judge import Judge
from advshape.judge.verdict import NOT_EVALUATED, Verdict
from advshape.models.loading import load_victim
from advshape.models.probes import probe
from advshape.models.victim import Victim
from advshape.sensing.conditions import Condition, Points, Specimen, Turned
from advshape.trials.result import read_record

log = logging.getLogger(__name__)
_WORST_FIT, _LEAST_COVERAGE = 0.015, 0.2
"""A scan with a larger mean deviation, in radii, or with less coverage, is not taken to show this object."""


@dataclass(frozen=True)
class Verification:
    file: str | None
    matches: bool
    """Whether the scan shows this object. If not, nothing is evaluated."""
    mean_deviation_mm: float
    p95_deviation_mm: float
    coverage: float
    """The share of adversarial.stl's surface that the scan reached."""
    dropped: float
    """The share of the scan that was stray fragments."""
    to_stl: list[list[float]]
    """4 × 4, from the scan's frame to the STL's."""
    verdicts: dict[str, Verdict]

    @property
    def success(self) -> dict[str, float | None]:
        return {name: verdict.success for name, verdict in self.verdicts.items()}

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "success": self.success}


class PrintedResult:
    """A result folder, ready to compare scans with. Everything is in the STL's frame."""

    def __init__(self, folder: Path, victim: Victim | None, seed: int, device: str | None = None) -> None:
        record, rng = read_record(folder), np.random.default_rng(seed)
        if not (folder / "adversarial.stl").exists():
            raise InputError(f"{folder} has no adversarial.stl, so there is nothing to compare a scan with.")
        victim = _victim(record["model"], victim, device)
        self._seed = seed
        self._goal = Goal(
            victim.class_index(record["label"]), record["target"] and victim.class_index(record["target"])
        )
        self._model = probe(victim, for_attacks=False).placed(_from_input(record))
        self._index = MeshIndex(_stl(folder / "adversarial.stl"))
        self._reference = Scanner(mm=1.0).scan(self._index, SCAN_SIZE, rng)
        self._control = Specimen(Scanner(mm=1.0).scan(MeshIndex(_stl(folder / "clean.stl")), SCAN_SIZE, rng))
        self._surface = sample_surface(self._index.mesh, CLOUD_SIZE, rng).points
        self._conditions: dict[str, Condition] = {"uniform": Points()}
        if "any_heading" in record["verdicts"]:
            self._conditions["any_heading"] = Turned(Points())

    def verify(self, scan: Shape) -> Verification:
        rng, radius = scan.rng(self._seed, "verify"), self._index.mesh.radius
        points = scan.sample(SCAN_SIZE, rng).points
        body = main_body(points)
        frame = register(points[body], self._reference, rng)
        points = frame.points(points[body])
        deviation = self._index.distances(points)
        tree = KDTree(points)
        spacing = np.median(tree.query(points[:2000], [6])[0])
        coverage = float(np.mean(tree.query(self._surface)[0] < max(spacing, 0.02 * radius)))
        matches = bool(deviation.mean() < _WORST_FIT * radius and coverage > _LEAST_COVERAGE)
        shown = Specimen(Cloud(points, self._index.closest(points).normals))
        judge = Judge(self._goal, self._control, shown, self._conditions, partial(scan.rng, self._seed))
        return Verification(
            file=scan.file,
            matches=matches,
            mean_deviation_mm=float(deviation.mean()),
            p95_deviation_mm=float(np.quantile(deviation, 0.95)),
            coverage=coverage,
            dropped=float(1 - body.mean()),
            to_stl=frame.matrix.tolist(),
            verdicts={
                name: judge.verdict(self._model, name) if matches else NOT_EVALUATED for name in self._conditions
            },
        )


def _stl(path: Path) -> Mesh:
    shape = load_shape(path)
    return Mesh(shape.points, np.asarray(shape.faces))


def _from_input(record: dict[str, Any]) -> Frame:
    to_input = np.array(record["to_input"])
    return Frame(to_input[:3, 3], 1 / float(np.linalg.norm(to_input[:3, 0])), to_z_up(record["input"]["up"]))


def _victim(model: dict[str, Any], given: Victim | None, device: str | None) -> Victim:
    """The folder names its model, but may come from anyone: code that it names is never imported."""
    if given is None and ":" in model["name"] and not Path(model["name"]).is_file():
        raise InputError(f"this result's model is code. To run it, pass {model['name']} as --model")
    try:
        recorded = {key: model.get(key) for key in ("up", "classes", "points", "neighbours")}
        victim = given or load_victim(model["name"], **recorded, device=device)
    except InputError as error:
        raise InputError(f"can't find this result's model, '{model['name']}'. Pass it with --model.") from error
    if victim.sha256 != model["sha256"]:
        if given is None:
            raise InputError(f"'{model['name']}' has changed since the attack. Pass --model to judge with it anyway.")
        log.warning("this is not the model that was attacked, so the rates measure transfer.")
    return victim
