"""The cascade's stages for the exact cloud. Each uses the whole budget."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Proposal, Task
from advshape.attacks.batch import Batch
from advshape.attacks.loop import NoGradientError, descend
from advshape.attacks.points.drop import Drop
from advshape.attacks.standard.attempt import QUERIES, RESTARTS, Attempt
from advshape.attacks.standard.changes import CHANGES, Changes, Dropped
from advshape.attacks.surrogates import AWAY, Surrogates, bundled_models
from advshape.core.goal import Goal
from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import squared_distances
from advshape.sensing.conditions import DRAWS

_STEPS, _STEPS_ON_SURROGATES = 100, 150
_FIRST_STEP, _MOMENTUM = 0.5, 0.75
_LARGEST_PATCH, _SMALLEST_PATCH = 0.2, 0.004
"""As shares of the rows. The random search goes from coarse to fine."""
_BISECTIONS = 7


def point_attempts(task: Task) -> Iterator[Attempt]:
    batch = Batch([task])
    changes = CHANGES[task.threat.constraint.name](batch)
    if isinstance(changes, Dropped) and len(task.cloud) - task.budget < 32:
        raise InputError(f"dropping must leave 32 of the {len(task.cloud)} points.")
    tried: list[Tensor] = []
    for stage, parameters, steps in _stages(batch, changes, tried):
        tried.append(parameters)
        points = changes.cloud(parameters)
        success = _success(batch, points)
        needed = _least_share(batch, changes, parameters) * task.budget if success else None
        yield Attempt(stage, Proposal(steps, points[0].cpu().numpy(), details={"change_needed": needed}), success)


def _stages(batch: Batch, changes: Changes, tried: list[Tensor]) -> Iterator[tuple[str, Tensor, int]]:
    """`tried` has what the stages have given so far. The gradient goes first, since it finds a smaller change."""
    task = batch[0]
    if task.model.gives("gradient"):
        with suppress(NoGradientError):
            yield "gradient", _descended(task, changes, changes.start(), _STEPS), _STEPS
            for rival in _likeliest(batch):
                toward = replace(task, goal=Goal(task.goal.label, rival))
                start = changes.start().lerp(changes.random(task.rng), 0.1)
                yield "restarts", _descended(toward, changes, start, _STEPS), _STEPS
    yield "noise", changes.random(task.rng), 0
    for is_varied in (False, True):
        surrogates = Surrogates(bundled_models(task.model.about.device), task, is_varied)
        elsewhere = replace(task, model=surrogates, goal=AWAY)
        yield "transfer", _descended(elsewhere, changes, changes.start(), _STEPS_ON_SURROGATES), _STEPS_ON_SURROGATES
    with torch.no_grad():
        closest = min(tried, key=lambda parameters: batch.margin(changes.cloud(parameters)).item())
    yield "queries", *_searched(batch, changes, closest)


def _likeliest(batch: Batch) -> list[int]:
    with torch.no_grad():
        ranked = batch.output(batch.clean).mean_logits.argsort(descending=True).tolist()
    goal = batch[0].goal
    return [goal.target] if goal.target is not None else [index for index in ranked if index != goal.label][:RESTARTS]


def _descended(task: Task, changes: Changes, start: Tensor, steps: int) -> Tensor:
    if isinstance(changes, Dropped):
        is_kept = Drop().kept_rows(Batch([task]))[0]
        return (~is_kept[..., None]).to(start).repeat(1, 1, 3)
    descent = _Descent(Batch([task]), changes, start, steps)
    for _ in islice(descend(descent, descent), steps):
        pass
    return descent.best


class _Descent:
    """Steepest steps with momentum that shrink to nothing. Only the gradient's direction counts, not its scale."""

    def __init__(self, batch: Batch, changes: Changes, start: Tensor, steps: int) -> None:
        self.parameters = changes.limited(start)
        self.best = self.parameters
        self._batch = batch
        self._changes = changes
        self._lengths = iter(_FIRST_STEP * changes.reach * np.linspace(1, 0, steps) ** 2)
        self._velocity = torch.zeros_like(start)
        self._lowest = np.inf

    def loss(self) -> Tensor:
        output = self._batch.output(self._changes.cloud(self.parameters))
        margin = self._batch.margin_of(output).item()
        # One draw of a random model says little, so there the latest is the best.
        if margin < self._lowest or self._batch.model.about.is_random:
            self._lowest = margin
            self.best = self.parameters.detach().clone()
        return self._batch.margin_of(output, smooth=True).sum()

    def step(self, parameters: Tensor, gradient: Tensor) -> None:
        scaled = gradient.double() / gradient.double().abs().sum().clamp(min=1e-300)
        self._velocity = _MOMENTUM * self._velocity + scaled.to(gradient)
        parameters.sub_(self._changes.direction(self._velocity), alpha=next(self._lengths))

    def projected(self) -> Tensor:
        return self._changes.limited(self.parameters)


@torch.no_grad()
def _searched(batch: Batch, changes: Changes, current: Tensor) -> tuple[Tensor, int]:
    """Random search on patches, after Andriushchenko et al., "Square Attack" (ECCV 2020). Ties are taken too."""
    task, places = batch[0], changes.places
    seed = task.rng.integers(2**63)

    def margin(parameters: Tensor) -> float:
        """With the same random numbers each time, so that a difference is the change's doing."""
        clouds = batch.clouds(changes.cloud(parameters), Backend.EXACT)
        return batch.margin_of(task.model(clouds, np.random.default_rng(seed))).item()

    lowest = margin(current)
    shares = np.geomspace(_LARGEST_PATCH, _SMALLEST_PATCH, QUERIES)
    for query, share in enumerate(shares, 1):
        row = int(task.rng.integers(places.shape[1]))
        distances = squared_distances(places[:, row : row + 1], places)[0, 0]
        patch = distances.topk(max(round(share * len(distances)), 1), largest=False).indices
        trial = current.clone()
        trial[0, patch] = changes.for_a_patch(task.rng)
        trial = changes.limited(trial)
        if (found := margin(trial)) <= lowest:
            current, lowest = trial, found
            if lowest < 0 and _success(batch, changes.cloud(current)) > 0.8:
                return current, query
    return current, QUERIES


@torch.no_grad()
def _success(batch: Batch, points: Tensor) -> float:
    draws = DRAWS if batch.model.about.is_random else 1
    return sum(batch.margin(points).item() < 0 for _ in range(draws)) / draws


def _least_share(batch: Batch, changes: Changes, parameters: Tensor) -> float:
    """Of this change, that still works."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _success(batch, changes.cloud(parameters, middle)) >= 0.5:
            high = middle
        else:
            low = middle
    return high
