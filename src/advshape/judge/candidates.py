"""The check that an attack may run on its own solids. The judge later draws afresh."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch

from advshape.core.goal import Goal
from advshape.core.model import Model, Output
from advshape.geometry.mesh import Floats, Mesh
from advshape.judge.distortion import surface_distortion
from advshape.kernels.backend import Backend
from advshape.sensing.conditions import DRAWS, Condition, Specimen
from advshape.sensing.threat import Threat

MAX_AREA_RATIO = 1.35
"""A solid may not gain more area than this: a crumpled surface is a large change, however close it stays."""
_FALSE_ALARM_ROOM = 0.9
"""A detector that passes this share of draws does no worse than on a clean object."""


class Candidate(NamedTuple):
    """A deformed solid that has been finished, checked, and tried on fresh draws."""

    mesh: Mesh
    success: float


def finished(deformed: Mesh, clean: Specimen, threat: Threat, rng: np.random.Generator) -> Specimen | None:
    """The solid as it would be exported; None if it then can't be printed, or is past the budget."""
    mesh = threat.printer.touched_up(deformed)
    if mesh is None:
        return None
    specimen = Specimen(clean.cloud, mesh)
    distortion = surface_distortion(clean.index, specimen.index, rng)
    is_within = distortion.max_surface_distance <= 0.995 * threat.budget and distortion.area_ratio <= MAX_AREA_RATIO
    return specimen if is_within else None


class Estimate(NamedTuple):
    success: float
    margin: float
    """The mean over the draws."""
    safety: float
    """How far that is below zero, in standard deviations."""


@torch.no_grad()
def fresh_output(model: Model, specimen: Specimen, condition: Condition, rng: np.random.Generator) -> Output:
    return model(condition.measure(specimen, model.about.inputs, rng).draw(DRAWS, rng).clouds(), rng, Backend.FAST)


@torch.no_grad()
def estimate(
    model: Model,
    goal: Goal,
    specimen: Specimen,
    threat: Threat,
    required: float,
    rng: np.random.Generator,
    rounds: int = 6,
) -> Estimate:
    """Under the threat's condition. It stops drawing once the `required` success is clearly missed."""
    measurement = threat.condition.measure(specimen, model.about.inputs, rng)
    outputs = []
    for _ in range(rounds):
        outputs.append(model(measurement.draw(DRAWS, rng).clouds(), rng, Backend.FAST))
        output = Output.joined(outputs)
        margins = goal.margin(Output(output.logits)).cpu().numpy()
        passed = (output.alarms_or_silence <= 0).float().mean().item()
        success = _share_below_zero(margins) * min(passed / _FALSE_ALARM_ROOM, 1)
        if success < 1 - 3 * (1 - required):
            break
    return Estimate(success, float(margins.mean()), _safety(margins))


def _share_below_zero(margins: Floats) -> float:
    """A few dozen draws can't tell 95% from 99% by counting, but their margins' mean and spread can."""
    by_count = (np.sum(margins < 0) + 0.5) / len(margins)
    return float(min(by_count, NormalDist().cdf(_safety(margins))))


def _safety(margins: Floats) -> float:
    return -float(margins.mean()) / (float(margins.std(ddof=1)) + 1e-30)
