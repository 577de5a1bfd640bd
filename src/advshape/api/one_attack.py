"""One object's way from a shape to a judged result."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, is_dataclass, replace
from typing import Any

import numpy as np
import torch

from advshape import __version__
from advshape.api.classify import cloud_probabilities
from advshape.api.goals import choose_goal
from advshape.api.result import Result
from advshape.api.settings import DEFAULT_BUDGET, DEFAULT_SIZE_MM, AttackSettings
from advshape.api.subject import Subject, prepare
from advshape.attacks.base import Attack, Proposal, Task
from advshape.errors import InputError
from advshape.evaluation.candidates import CandidateCheck
from advshape.evaluation.conditions import Specimen
from advshape.evaluation.distortion import point_distortion, surface_distortion
from advshape.evaluation.judge import Judge, applicable_conditions
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.mesh import lengths
from advshape.geometry.normals import estimate_normals, transfer_normals
from advshape.geometry.poisson import reconstruct
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner
from advshape.geometry.shape import Shape
from advshape.models.victim import MILLIMETRES, Victim

log = logging.getLogger(__name__)
_LARGEST_BUDGET = 0.5


def attack_shape(
    victim: Victim,
    shape: Shape,
    method_for: Callable[[bool], tuple[str, Attack]],
    settings: AttackSettings,
    report: Callable[[float], None],
) -> Result:
    """`method_for` gives the attack and its name, given whether the shape is a solid."""
    started, seed = time.perf_counter(), settings.seed
    size_mm = settings.size_mm or (None if victim.works_at_true_size else DEFAULT_SIZE_MM)
    subject = prepare(shape, size_mm, MILLIMETRES[victim.units], settings.printable, shape.rng(seed, "clean"))
    clean, victim = subject.clean, victim.placed(subject.frame)
    name, method = method_for(clean.mesh is not None)
    if method.needs_solid and clean.mesh is None:
        raise InputError(f"{subject.why_no_solid}, so it can't be a solid for '{name}'. Use --method knn.")
    probabilities = cloud_probabilities(victim, clean.cloud, shape.rng(seed, "label"))
    goal = choose_goal(victim, settings, probabilities, shape.rng(seed, "target"))
    axis = f"{shape.up.upper()} up" if shape.up else "Z up assumed"
    seen = f"{victim.classes[probabilities.argmax()]} ({probabilities.max():.0%})"
    log.info(
        "%s: starts as %s, %s%s",
        shape.name,
        seen,
        axis,
        "" if clean.mesh else f"; points only, as {subject.why_no_solid}",
    )

    unit = 1 / subject.frame.scale if victim.works_at_true_size else 1.0
    budget = DEFAULT_BUDGET if settings.budget is None else settings.budget / unit
    if budget > _LARGEST_BUDGET:
        raise InputError(f"the budget is {budget:.2g} of the object's radius; the most is {_LARGEST_BUDGET}.")
    scanner, any_heading = Scanner(subject.printer.mm, settings.sensor == "view"), settings.heading == "any"
    verify = CandidateCheck(
        victim, goal, clean, budget, any_heading, subject.printer, scanner, shape.rng(seed, "check")
    )
    task = Task(
        victim,
        goal,
        clean.cloud,
        clean.mesh,
        budget,
        any_heading,
        scanner,
        subject.printer.wall,
        shape.rng(seed, "attack"),
        verify,
        lambda share: report(0.9 * share),
    )
    proposal = method.run(task)

    rng = shape.rng(seed, "judge")
    _check_budget(clean, proposal, budget, rng)
    adversarial, problem = _realise(subject, proposal, victim.normals, rng)
    distortion = _distortion(clean, adversarial, proposal, rng)
    conditions = applicable_conditions(clean.mesh is not None, proposal.mesh is None, bool(victim.any_heading))
    judge = Judge(victim, goal, scanner, any_heading, rng)
    verdicts = {condition: judge.verdict(condition, clean, adversarial) for condition in conditions}

    size_mm = clean.mesh.longest_side / subject.printer.mm if clean.mesh else None
    used = asdict(replace(settings, budget=budget * unit)) | {"size_mm": size_mm and round(size_mm, 6)}
    return Result(
        subject=subject,
        adversarial=adversarial,
        label=victim.classes[goal.label],
        target=None if goal.target is None else victim.classes[goal.target],
        verdicts=verdicts,
        distortion={key: value * (1 if key == "area_ratio" else unit) for key, value in distortion.items()},
        print_checks=subject.printer.check(adversarial.mesh) if adversarial.mesh else None,
        problem=problem,
        provenance={
            "distance_unit": victim.units if victim.works_at_true_size else "radius",
            "method": name,
            "settings": {**used, **(asdict(method) if is_dataclass(method) else {})},
            "steps": proposal.steps,
            "seed": seed,
            **_sources(victim, shape),
            "seconds": round(time.perf_counter() - started, 2),
        },
    )


def _check_budget(clean: Specimen, proposal: Proposal, budget: float, rng: np.random.Generator) -> None:
    """The attack's own kind of constraint, checked again from outside."""
    if proposal.mesh:
        furthest = surface_distortion(clean.index, MeshIndex(proposal.mesh), rng).max_surface_distance
    else:
        furthest = lengths(np.asarray(proposal.points) - clean.cloud.points).max()
    if not furthest <= budget * (1 + 1e-4):
        raise InputError(f"the attack moved it by {furthest:.3g} radii, past the budget, so it was not evaluated.")


def _realise(
    subject: Subject, proposal: Proposal, refit_normals: bool, rng: np.random.Generator
) -> tuple[Specimen, str | None]:
    """The proposal as both points and a solid, and the reason if it could not become one."""
    if proposal.mesh:
        return Specimen(sample_surface(proposal.mesh, CLOUD_SIZE, rng), proposal.mesh), None
    cloud = oriented = transfer_normals(np.asarray(proposal.points), subject.clean.cloud)
    if refit_normals:
        cloud = Cloud(cloud.points, estimate_normals(cloud.points, subject.clean.cloud.normals))
    if subject.clean.mesh is None:
        return Specimen(cloud), None
    try:
        return Specimen(cloud, subject.printer.solid_from(reconstruct(oriented))), None
    except InputError as error:
        return Specimen(cloud), f"the moved points gave no solid: {error}"


def _distortion(
    clean: Specimen, adversarial: Specimen, proposal: Proposal, rng: np.random.Generator
) -> dict[str, float]:
    points = {} if proposal.mesh else point_distortion(clean.cloud.points, adversarial.cloud.points)._asdict()
    return points | (surface_distortion(clean.index, adversarial.index, rng)._asdict() if adversarial.mesh else {})


def _sources(victim: Victim, shape: Shape) -> dict[str, Any]:
    return {
        "model": {
            "name": victim.name,
            "sha256": victim.sha256,
            "points": victim.points,
            "up": victim.up,
            "classes": victim.classes,
        },
        "input": {"file": shape.file, "sha256": shape.file_sha256 or shape.sha256, "up": shape.up or "z"},
        "versions": {"advshape": __version__, "torch": torch.__version__, "numpy": np.__version__},
    }
