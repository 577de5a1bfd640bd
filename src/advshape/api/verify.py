"""`verify`: judge real scans of a printed result."""

import logging
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from advshape.core.goal import Goal
from advshape.defenses.pipeline import UNDEFENDED
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.axes import to_z_up, turned
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.fragments import main_body
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.registration import register
from advshape.geometry.scanner import SCAN_SIZE, Scanner
from advshape.geometry.shape import Shape
from advshape.judge.examiner import Examiner
from advshape.judge.verdict import DRAWS, Verdict, decide, random_headings
from advshape.models.loading import load_victim
from advshape.models.probes import check_module
from advshape.models.victim import Victim
from advshape.trials.batches import as_batch
from advshape.trials.result import read_record
from advshape.trials.settings import check_seed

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


def verify(folder: str | PathLike[str], scans: Any, *, victim: Victim | None = None, seed: int = 0) -> Any:
    """A `Verification` for one scan, or a list of them for several. `victim` is by default the one attacked."""
    bench = Bench(Path(folder), victim, seed)
    sources, single = as_batch(scans)
    verifications = [bench.verify(load_shape(source)) for source in sources]
    return verifications[0] if single else verifications


class Bench:
    """A result folder, ready to compare scans with. Everything is in the STL's frame."""

    def __init__(self, folder: Path, victim: Victim | None, seed: int, device: str | None = None) -> None:
        check_seed(seed)
        record, self._seed, rng = read_record(folder), seed, np.random.default_rng(seed)
        if not (folder / "adversarial.stl").exists():
            raise InputError(f"{folder} has no adversarial.stl, so there is nothing to compare a scan with.")
        victim = _victim(record["model"], victim, device)
        label, target = (name and victim.class_index(name) for name in (record["label"], record["target"]))
        self._goal, self._victim = Goal(label, target), victim.placed(_from_input(record))
        clean, self._index = (MeshIndex(_stl(folder / f"{name}.stl")) for name in ("clean", "adversarial"))
        self._reference = Scanner(mm=1.0).scan(self._index, SCAN_SIZE, rng)
        self._control = Scanner(mm=1.0).scan(clean, SCAN_SIZE, rng)
        self._surface = sample_surface(self._index.mesh, CLOUD_SIZE, rng).points
        self._turns = "any_heading" in record["verdicts"]

    def verify(self, scan: Shape) -> Verification:
        rng, radius = scan.rng(self._seed, "verify"), self._index.mesh.radius
        points = scan.sample(SCAN_SIZE, rng).points
        body = main_body(points)
        frame = register(points[body], self._reference, rng)
        points = frame.points(points[body])
        deviation, tree = self._index.distances(points), KDTree(points)
        spacing = np.median(tree.query(points[:2000], [6])[0])
        coverage = float(np.mean(tree.query(self._surface)[0] < max(spacing, 0.02 * radius)))
        matches = bool(deviation.mean() < _WORST_FIT * radius and coverage > _LEAST_COVERAGE)
        cloud, verdicts = Cloud(points, self._index.closest(points).normals), {}
        for name in ("uniform", "any_heading")[: 1 + self._turns]:
            control, shown = (part.subsets(DRAWS, self._victim.points, rng) for part in (self._control, cloud))
            angles, examiner = random_headings(DRAWS, rng) * (name == "any_heading"), Examiner(self._victim)
            answers = (examiner.answers(turned(clouds, angles), UNDEFENDED, rng) for clouds in (control, shown))
            verdicts[name] = decide(self._victim.classes, self._goal, *answers) if matches else Verdict("not_evaluated")
        mean, p95 = float(deviation.mean()), float(np.quantile(deviation, 0.95))
        return Verification(
            scan.file, matches, mean, p95, coverage, float(1 - body.mean()), frame.matrix.tolist(), verdicts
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
        raise InputError(f"this result's model is code. To run it, pass --model {model['name']}")
    try:
        victim = given or load_victim(
            model["name"], up=model["up"], classes=model["classes"], points=model["points"], device=device
        )
    except InputError as error:
        raise InputError(f"can't find this result's model, '{model['name']}'. Pass it with --model.") from error
    if victim.sha256 != model["sha256"]:
        if given is None:
            raise InputError(f"'{model['name']}' has changed since the attack. Pass --model to judge with it anyway.")
        log.warning("this is not the model that was attacked, so the rates measure transfer.")
    check_module(victim, needs_gradient=False)
    return victim
