"""What the surface attack minimises: the margin on fresh draws of the deformed solids, and the cost of the change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.detector_lead import DetectorLead
from advshape.attacks.surface.balance import Balance, Standing
from advshape.attacks.surface.field import Limits
from advshape.attacks.surface.guards import Watched
from advshape.attacks.surface.optimiser import Filter
from advshape.attacks.surface.rounds import MovingSurface, Sources
from advshape.core.clouds import Clouds
from advshape.core.goal import margins
from advshape.core.model import Model, Output
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.shifts import dots


class Plan(NamedTuple):
    """Each is [steps]."""

    counts: Tensor
    """Of the steps since the search began, from 1."""
    rates: Tensor
    aims: Tensor
    """For the `Balance`."""
    unsliding: Tensor


class Round(NamedTuple):
    surface: MovingSurface
    watched: Watched
    limits: Limits
    filter: Filter
    plan: Plan
    own: Tensor
    sign: Tensor
    """These two are the `Goal`'s."""


class Objective:
    """For a stack of objects, on the model's device. Nothing in a step goes back to the host."""

    def __init__(
        self,
        model: Model,
        rounds: Round,
        controls: Tensor,
        standing: Standing,
        balance: Balance,
        sources: Sequence[Sources],
        leads: Sequence[DetectorLead],
        unslides: bool,
        rng: np.random.Generator,
    ) -> None:
        self.parameters = controls
        self._model = model
        self._rounds = rounds
        self._standing = standing
        self._balance = balance
        self._tuning = balance.tuning
        self._sources = sources
        self._leads = leads
        self._unslides = unslides
        self._rng = rng
        self._step = -1

    def projected(self) -> Tensor:
        return self._rounds.limits.applied(self.parameters)

    def loss(self) -> Tensor:
        self._step += 1
        surface, tuning = self._rounds.surface, self._tuning
        rows = surface.rows[:, self._step].flatten(1)
        shifts = self._shifts(take(surface.patches.centres, rows))
        patches = surface.patches.rows(rows[:, :: max(rows.shape[1] // tuning.patches, 1)]).moved(self._shifts)
        normals = torch.linalg.cross(*surface.patches.rows(rows).tangents.unbind(1))
        distance = self._distance(shifts, normals)
        failure = self._failure(self._model(self._clouds(rows, shifts), self._rng, Backend.SURFACE), distance.detach())
        area_ratios = patches.areas.norm(dim=2).mean(1)
        penalties = self._rounds.watched.penalties(self._shifts, area_ratios, tuning).sum(1)
        weight = self._standing.weight
        loss = failure + weight.clamp(min=tuning.least_distance_weight) * distance
        if tuning.bending_cost:
            loss = loss + weight * (tuning.turn_cost * patches.turn() + tuning.bending_cost * patches.bending())
        return (loss + weight.clamp(min=tuning.least_guard_weight) * penalties).sum()

    def _shifts(self, places: Tensor) -> Tensor:
        return self._rounds.limits.shifts(self.parameters, places)

    def _clouds(self, rows: Tensor, shifts: Tensor) -> Clouds:
        surface, inputs = self._rounds.surface, self._model.about.inputs
        shown = shifts.clone()  # Only the model's gradient comes back through this copy.
        normals = None
        if inputs.normals or self._unslides:
            normals = surface.patches.rows(rows).moved(self._shifts).normals
            across, share = normals.detach(), self._rounds.plan.unsliding[:, self._step, None, None]
            shown.register_hook(lambda pull: pull.lerp(dots(pull, across) * across, share))
        channels = surface.clouds(self._step, shown, normals if inputs.normals else None).channels
        channels.register_hook(self._rescaled)
        sources = tuple(source for each in self._sources for source in each[self._step])
        return replace(Clouds.from_channels(channels), sources=sources, is_whole=inputs.whole)

    def _failure(self, output: Output, distance: Tensor) -> Tensor:
        objects, clouds = self._rounds.surface.rows[:, self._step].shape[:2]
        own, sign = (each.repeat_interleave(clouds) for each in (self._rounds.own, self._rounds.sign))
        missing = 0.0 if output.alarms is None else self._missing_leads(output, clouds)
        plain, smooth = (
            (margins(output, own[:, None], sign, is_smooth) + missing).view(objects, clouds)
            for is_smooth in (False, True)
        )
        plan = self._rounds.plan
        aims = plan.aims[:, self._step]
        self._standing.observe(plain.detach(), distance, plan.counts[:, self._step], self._tuning)
        self._balance.steer(self._standing, aims)
        self._shares = self._balance.shares(self._standing, aims, plain.detach())
        return (self._shares * smooth).mean(1)

    def _missing_leads(self, output: Output, clouds: int) -> Tensor:
        parts = (output.rows(slice(clouds * number, clouds * (number + 1))) for number in range(len(self._leads)))
        zeros = output.logits.new_zeros(clouds)
        return torch.cat([zeros + lead.missing(part) for lead, part in zip(self._leads, parts, strict=True)])

    def _distance(self, shifts: Tensor, normals: Tensor) -> Tensor:
        sliding = self._tuning.sliding_cost * dots(shifts, shifts)
        return (dots(shifts, normals) ** 2 + sliding + self._tuning.softness**2).sqrt().mean((1, 2))

    def _rescaled(self, gradient: Tensor) -> Tensor:
        """To a length that doesn't depend on the model, so that small or saturated scores can't stall the search."""
        objects, usual = len(self._shares), self._standing.strength
        length = torch.linalg.vector_norm(gradient, dim=2, dtype=torch.float64).view(objects, -1).sum(1)
        strength = (length / self._shares.mean(1)).float().where(length > 0, usual)
        usual.copy_((strength**0.2 * usual**0.8).where(usual > 0, strength))
        scale = usual.maximum(strength / 3).where(length > 0, 1)
        return (gradient.reshape(objects, -1) / scale[:, None] * self._tuning.pull).view_as(gradient)
