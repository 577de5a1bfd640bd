"""Judging real scans of a printed result."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from advshape.core.goal import Goal
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.axes import to_z_up
from advshape.geometry.cloud import Cloud
from advshape.geometry.counterparts import carried_over
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.reference import Reference
from advshape.geometry.shape import Shape
from advshape.judge.identity import Print
from advshape.judge.judge import Judge
from advshape.judge.verdict import NOT_EVALUATED, Verdict
from advshape.models.loading import load_victim
from advshape.models.probes import probe
from advshape.models.victim import Victim
from advshape.report.verification import deviation_views
from advshape.sensing.conditions import Condition, Points, Specimen, Turned
from advshape.trials.placement import Placement, Prints, merged, place
from advshape.trials.record import read_record
from advshape.trials.verification import Verification

log = logging.getLogger(__name__)
_WORST_FIT, _AMPLE_COVERAGE = 0.015, 0.5
"""A scan with a larger mean deviation, in radii, is of another object. One that covers less must fit more closely."""
_LEAST_COVERAGE, _LEAST_COVERAGE_OF_A_PART = 0.2, 0.1
"""A smaller patch fits on too many objects."""
_DRAWS = 64
"""A print and a scan cost hours, so their verdict should not hang on a few draws."""


class PrintedResult:
    """A result folder, ready to compare scans with. Everything is in the STL's frame."""

    def __init__(self, folder: Path, victim: Victim | None, seed: int, device: str | None = None) -> None:
        record = read_record(folder)
        paths = folder / "adversarial.stl", folder / "clean.stl"
        for path in paths:
            if not path.exists():
                raise InputError(f"{folder} has no {path.name}, so there is nothing to compare a scan with.")
        victim = _victim(record["model"], victim, device)
        self._folder = folder
        self._seed = seed
        self._goal = Goal(
            victim.class_index(record["label"]), record["target"] and victim.class_index(record["target"])
        )
        self._model = probe(victim, for_attacks=False).placed(_from_input(record))
        self._prints = Prints(*(Reference(_stl(path), np.random.default_rng(seed)) for path in paths))
        self._conditions: dict[str, Condition] = {"uniform": Points()}
        if "any_heading" in record["verdicts"]:
            self._conditions["any_heading"] = Turned(Points())

    def place(self, scan: Shape) -> Placement:
        return place(scan, self._prints, self._seed)

    def verify(self, scan: Placement) -> Verification:
        found = self._measured(scan, _LEAST_COVERAGE)
        if not found.matches:
            return found
        reference, fit = scan.nearer(self._prints)
        shown = Cloud(fit.points, reference.index.closest(fit.points).normals)
        control = shown if found.shows == "clean" else carried_over(fit.points, *self._prints)
        return replace(found, verdicts=self._verdicts(control, shown, found.shows, scan.rng_for))

    def verify_merged(self, scans: Sequence[Placement]) -> Verification:
        """One verdict for several scans of one print. Those that don't show the object are left out."""
        if not scans:
            raise InputError("there are no scans to merge.")
        parts = [self._measured(scan, _LEAST_COVERAGE_OF_A_PART) for scan in scans]
        names = {part.shows: part.file or f"scan {number}" for number, part in enumerate(parts, 1)}
        if "clean" in names and "adversarial" in names:
            raise InputError(
                f"{names['clean']} shows the clean print and {names['adversarial']} the adversarial one. "
                "Merge scans of one print only."
            )
        usable = [scan for scan, part in zip(scans, parts, strict=True) if part.matches]
        found = self.verify(merged(usable, self._prints)) if usable else parts[0]
        return replace(found, file=None, parts=parts)

    def _measured(self, scan: Placement, least_coverage: float) -> Verification:
        """All but the verdicts."""
        adversarial, clean = self._prints
        reference, fit = scan.nearer(self._prints)
        coverage = reference.coverage(fit.points)
        worst_fit = _WORST_FIT * reference.radius * min(coverage / _AMPLE_COVERAGE, 1)
        matches = bool(fit.deviations.mean() < worst_fit and coverage > least_coverage)
        return Verification(
            file=scan.file,
            matches=matches,
            shows=scan.shows if matches else None,
            mean_deviation_mm=float(scan.adversarial.deviations.mean()),
            p95_deviation_mm=float(np.quantile(scan.adversarial.deviations, 0.95)),
            clean_deviation_mm=float(scan.clean.deviations.mean()),
            coverage=coverage,
            dropped=scan.stray,
            table=scan.table,
            to_stl=fit.frame.matrix.tolist(),
            verdicts=dict.fromkeys(self._conditions, NOT_EVALUATED),
            folder=self._folder,
            draw=partial(deviation_views, adversarial.mesh, clean.mesh, scan.adversarial, scan.clean),
        )

    def _verdicts(
        self, control: Cloud, shown: Cloud, shows: Print | None, rng_for: Callable[[str], np.random.Generator]
    ) -> dict[str, Verdict]:
        judge = Judge(self._goal, Specimen(control), Specimen(shown), self._conditions, rng_for)
        verdicts = {name: judge.verdict(self._model, name, _DRAWS) for name in self._conditions}
        if shows == "adversarial":
            return verdicts
        # What may be the clean print is no evidence that the attack works.
        return {name: NOT_EVALUATED if each.outcome == "broken" else each for name, each in verdicts.items()}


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
        recorded = {
            key: model.get(key) for key in ("up", "classes", "points", "neighbours", "front", "preprocessing", "units")
        }
        victim = given or load_victim(model["name"], **recorded, device=device)
    except InputError as error:
        raise InputError(f"can't find this result's model, '{model['name']}'. Pass it with --model.") from error
    if victim.sha256 != model["sha256"]:
        if given is None:
            raise InputError(f"'{model['name']}' has changed since the attack. Pass --model to judge with it anyway.")
        log.warning("this is not the model that was attacked, so the rates measure transfer.")
    return victim
