"""One object's way from a shape to a judged result."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import torch

from advshape import __version__
from advshape.api.batches import Report
from advshape.api.classify import cloud_probabilities
from advshape.api.goals import choose_goal
from advshape.api.proposals import realise
from advshape.api.result import Result
from advshape.api.settings import DEFAULT_BUDGET, DEFAULT_SIZE_MM, AttackSettings
from advshape.api.subject import Subject, prepare
from advshape.attacks.base import Attack, Task
from advshape.attacks.goal import Goal
from advshape.errors import InputError
from advshape.evaluation.candidates import CandidateCheck
from advshape.evaluation.judge import Judge, applicable_conditions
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
    report: Report,
) -> Result:
    """`method_for` gives the attack and its name, given whether the shape is a solid."""
    started = time.perf_counter()
    size_mm = settings.size_mm or (None if victim.works_at_true_size else DEFAULT_SIZE_MM)
    subject = prepare(shape, size_mm, MILLIMETRES[victim.units], settings.printable, shape.rng(settings.seed, "clean"))
    clean, victim = subject.clean, victim.placed(subject.frame)
    name, method = method_for(clean.mesh is not None)
    if method.needs_solid and clean.mesh is None:
        raise InputError(f"{subject.why_no_solid}, so it can't be a solid for '{name}'. Use --method knn.")
    radius = 1 / subject.frame.scale if victim.works_at_true_size else 1.0
    task = _task(victim, subject, settings, radius, report)
    proposal = method.run(task)

    goal, rng = task.goal, shape.rng(settings.seed, "judge")
    adversarial, distortion, problem = realise(subject, proposal, task.budget, victim.normals, rng)
    turning = bool(victim.any_heading) or task.any_heading
    conditions = applicable_conditions(clean.mesh is not None, proposal.mesh is None, turning)
    judge = Judge(victim, goal, task.scanner, task.any_heading, rng)
    size_mm = round(clean.mesh.longest_side / subject.printer.mm, 6) if clean.mesh else None
    used = asdict(settings) | {"budget": task.budget * radius, "size_mm": size_mm}
    return Result(
        subject=subject,
        adversarial=adversarial,
        label=victim.classes[goal.label],
        target=None if goal.target is None else victim.classes[goal.target],
        verdicts={condition: judge.verdict(condition, clean, adversarial) for condition in conditions},
        distortion={key: value * (1 if key == "area_ratio" else radius) for key, value in distortion.items()},
        print_checks=subject.printer.check(adversarial.mesh) if adversarial.mesh else None,
        problem=problem,
        provenance={
            "distance_unit": victim.units if victim.works_at_true_size else "radius",
            "method": name,
            "settings": used | (asdict(method) if is_dataclass(method) else {}),
            "steps": proposal.steps,
            "seed": settings.seed,
            **_sources(victim, shape),
            "seconds": round(time.perf_counter() - started, 2),
        },
    )


def _task(victim: Victim, subject: Subject, settings: AttackSettings, radius: float, report: Report) -> Task:
    """`radius` is the object's, in the unit of the user's budget."""
    budget = DEFAULT_BUDGET if settings.budget is None else settings.budget / radius
    if budget > _LARGEST_BUDGET:
        raise InputError(f"the budget is {budget:.2g} of the object's radius; the most is {_LARGEST_BUDGET}.")
    shape, clean, printer, goal = subject.shape, subject.clean, subject.printer, _goal(victim, subject, settings)
    scanner, any_heading = Scanner(printer.mm, settings.sensor == "view"), settings.heading == "any"
    check_rng, attack_rng = (shape.rng(settings.seed, purpose) for purpose in ("check", "attack"))
    return Task(
        victim=victim,
        goal=goal,
        cloud=clean.cloud,
        solid=clean.mesh,
        budget=budget,
        any_heading=any_heading,
        scanner=scanner,
        wall=printer.wall,
        rng=attack_rng,
        verify=CandidateCheck(victim, goal, clean, budget, any_heading, printer, scanner, check_rng),
        report_progress=lambda share: report(0.9 * share),
    )


def _goal(victim: Victim, subject: Subject, settings: AttackSettings) -> Goal:
    """Also says what the attack starts from, since a shape on its side is an easy mistake to miss."""
    shape = subject.shape
    probabilities = cloud_probabilities(victim, subject.clean.cloud, shape.rng(settings.seed, "label"))
    goal = choose_goal(victim, settings, probabilities, shape.rng(settings.seed, "target"))
    seen = f"{victim.classes[probabilities.argmax()]} ({probabilities.max():.0%})"
    axis = f"{shape.up.upper()} up" if shape.up else "Z up assumed"
    remark = f"; points only, as {subject.why_no_solid}" if subject.why_no_solid else ""
    log.info("%s: starts as %s, %s%s", shape.name, seen, axis, remark)
    return goal


def _sources(victim: Victim, shape: Shape) -> dict[str, Any]:
    return {
        "model": {key: getattr(victim, key) for key in ("name", "sha256", "points", "up", "classes")},
        "input": {"file": shape.file, "sha256": shape.file_sha256 or shape.sha256, "up": shape.up or "z"},
        "versions": {"advshape": __version__, "torch": torch.__version__, "numpy": np.__version__},
    }
