"""The cascade's stages for a solid."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Proposal, Task
from advshape.attacks.estimated import blurred, random_waves
from advshape.attacks.loop import NoGradientError
from advshape.attacks.standard.attempt import QUERIES, RESTARTS, Attempt
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.query import Query
from advshape.attacks.surface.search import NoSolidError
from advshape.attacks.surface.surface import Surface
from advshape.attacks.surface.transfer import Transfer
from advshape.attacks.surrogates import bundled_models
from advshape.core.goal import Goal
from advshape.core.model import Output
from advshape.geometry.mesh import Mesh
from advshape.judge.candidates import finished, fresh_output
from advshape.models.wrappers import Counted
from advshape.sensing.conditions import Condition, Specimen

_SMALLEST = Surface("distance", steps=1000, patience=1)
_AT_OWN_HEADING = replace(_SMALLEST, steps=300, reliability=0.8)
_TOWARD_A_CLASS = replace(_SMALLEST, steps=200, reliability=0.8)
_FROM_ONE_MODEL = Transfer(steps=200, distance=0.7)
_TRIAL_STEP = 0.02
_FAINT_NOISE = 0.1
"""Its longest shift, as a share of the budget. Stronger noise would hide how small a change is enough."""


def solid_attempts(task: Task) -> Iterator[Attempt]:
    # It takes less to fool a model at the object's own heading, and an object that does has not held.
    upright = replace(task, threat=replace(task.threat, condition=task.threat.condition.upright()))
    yield from _noise(task, _FAINT_NOISE)
    stages = [_without_gradient(task, upright)]
    if task.model.gives("gradient"):
        # A gradient that misleads is tried all the same, but last, since it would waste the most time.
        stages.insert(0 if _predicts_scores(upright) else 1, _with_gradient(task, upright))
    yield from chain(*stages)


def _with_gradient(task: Task, upright: Task) -> Iterator[Attempt]:
    has_solid = False
    for stage, attack, subtask in _gradient_stages(task, upright):
        try:
            yield _attempt(stage, attack.run(subtask), task)
            has_solid = True
        except NoGradientError:
            return
        except NoSolidError:
            continue
    if not has_solid:
        raise NoSolidError


def _without_gradient(task: Task, upright: Task) -> Iterator[Attempt]:
    """Each attempt says how many clouds these stages have shown the model so far."""
    counted = Counted(task.model)
    for attempt in _from_answers(replace(task, model=counted), replace(upright, model=counted)):
        details = {**attempt.proposal.details, "queries": counted.queries}
        yield attempt._replace(proposal=replace(attempt.proposal, details=details))


def _from_answers(task: Task, upright: Task) -> Iterator[Attempt]:
    yield _attempt("queries", Query(QUERIES, reliability=0.8).run(upright), task)
    # What the bundled models share has failed, but the victim may share a weakness with just one of them.
    for model in bundled_models(task.model.about.device):
        with suppress(NoSolidError):
            yield _attempt("transfer", _FROM_ONE_MODEL.made_on([model], upright), task)
    yield from _noise(task, 1.0)


def _predicts_scores(task: Task) -> bool:
    """Whether a small smooth step down the gradient changes the margin by about as much as it should."""
    clouds = task.threat.condition.measure(task.clean, task.model.about.inputs, task.rng).draw(4, task.rng).clouds()

    def margins(points: Tensor) -> Tensor:
        output = task.model(replace(clouds, points=points), np.random.default_rng(0))
        return task.goal.margin(Output(output.logits), smooth=True).cpu()

    points = clouds.points.clone().requires_grad_()
    with torch.enable_grad():
        (gradient,) = torch.autograd.grad(margins(points).sum(), points, materialize_grads=True)
    with torch.no_grad():
        step = _TRIAL_STEP * blurred(gradient, points)
        ratios = (margins(points + step) - margins(points - step)) / (2 * gradient * step).sum((1, 2))
    return bool(0.05 < ratios.median() < 20)


def _gradient_stages(task: Task, upright: Task) -> Iterator[tuple[str, Surface, Task]]:
    yield "gradient", _SMALLEST, task
    yield "gradient", _AT_OWN_HEADING, upright
    if task.goal.target is None:
        logits = fresh_output(task.model, task.clean, upright.threat.condition, task.rng).mean_logits
        ranked = logits.argsort(descending=True).tolist()
        for rival in [index for index in ranked if index != task.goal.label][: RESTARTS if len(ranked) > 2 else 0]:
            yield "restarts", _TOWARD_A_CLASS, replace(upright, goal=Goal(task.goal.label, rival))


def _noise(task: Task, share: float) -> Iterator[Attempt]:
    field = Field.around(task, Surface.cell)
    shifts = random_waves(field.nodes.view(1, -1, 3), task.rng).view_as(field.nodes)
    deformed = field.deformed(field.limited(share * task.budget * shifts))
    # Finishing is slow, so only noise that works gets it.
    works = _success(task, deformed, task.threat.condition.upright()) > 0.5
    if works and (solid := finished(deformed, task.clean, task.threat, task.rng)):
        yield _attempt("noise", Proposal(0, mesh=solid.mesh), task)


def _attempt(stage: str, proposal: Proposal, task: Task) -> Attempt:
    assert proposal.mesh is not None
    success = _success(task, proposal.mesh, task.threat.condition)
    if success < 0.9:
        success = max(success, _success(task, proposal.mesh, task.threat.condition.upright()))
    return Attempt(stage, proposal, success)


def _success(task: Task, mesh: Mesh, condition: Condition) -> float:
    output = fresh_output(task.model, Specimen(task.cloud, mesh), condition, task.rng)
    return (task.goal.margin(output) < 0).float().mean().item()
