"""What the surface attack minimises: the margin on fresh draws of the deformed solid, and the distance moved."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.base import Task
from advshape.attacks.detector_lead import DetectorLead
from advshape.attacks.surface.balance import Balance
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.guards import Guards
from advshape.attacks.surface.tuning import Tuning
from advshape.core.clouds import Clouds
from advshape.core.model import Output
from advshape.geometry.mesh import Mesh, unit
from advshape.kernels.shifts import dots
from advshape.sensing.conditions import Specimen
from advshape.sensing.measurement import Draws

_TANGENT = 0.005


class MovingSurface:
    """A measurement of the deformed solid, whose points follow the field as it goes on changing."""

    def __init__(self, task: Task, field: Field, deformed: Mesh) -> None:
        self.measurement = task.threat.condition.measure(
            Specimen(task.cloud, deformed), task.model.about.inputs, task.rng
        )
        cloud, solid = self.measurement.cloud, field.solid
        assert cloud.faces is not None
        self._field = field
        self._at_rest = cloud.points - (deformed.face_centres - solid.face_centres)[cloud.faces]
        self._normals = torch.from_numpy(solid.face_normals[cloud.faces]).float()
        self._measured_shifts = field.shifts(self._at_rest, field.parameters.detach())

    def shifts(self, draws: Draws, controls: Tensor) -> Tensor:
        """[clouds, points, 3], from the clean solid."""
        return self._field.shifts(self._at_rest.take(draws.rows.ravel(), 0), controls).view(*draws.rows.shape, 3)

    def clean_normals(self, draws: Draws) -> Tensor:
        return _drawn(self._normals, draws)

    def clouds(self, draws: Draws, controls: Tensor, shifts: Tensor) -> Clouds:
        normals = self.normals(draws, controls, shifts) if self.measurement.inputs.normals else None
        return draws.clouds(shifts - _drawn(self._measured_shifts, draws), normals)

    def normals(self, draws: Draws, controls: Tensor, shifts: Tensor) -> Tensor:
        """Of the deformed surface, from two short tangents that are carried along with each point."""
        places = self._at_rest.take(draws.rows.ravel(), 0)
        normals = self.clean_normals(draws).flatten(0, 1).numpy()
        first = unit(np.cross(normals, [0.53, 0.31, 0.79]))
        a, b = (
            torch.from_numpy(tangent).float() + self._field.shifts(places + tangent, controls) - shifts.flatten(0, 1)
            for tangent in (_TANGENT * first, _TANGENT * np.cross(normals, first))
        )
        return F.normalize(torch.linalg.cross(a, b), dim=1).view_as(shifts)


def _drawn(vectors: Tensor, draws: Draws) -> Tensor:
    return vectors.index_select(0, torch.from_numpy(draws.rows.ravel())).view(*draws.rows.shape, 3)


class Objective:
    """Each step takes two calls, `clouds` and then `loss`, so that one pass of the model can serve many objects."""

    def __init__(self, task: Task, field: Field, balance: Balance, clouds: int, tuning: Tuning) -> None:
        self.field = field
        self.balance = balance
        self.guards = Guards(field, task.threat.printer, tuning, task.rng)
        self.distance = 0.0
        self._task = task
        self._count = clouds
        self._tuning = tuning
        self._lead = DetectorLead(task.goal)
        self._steps = 0
        self._strength = 0.0

    def clouds(self) -> Clouds:
        controls = self.field.parameters
        if self._steps % self._tuning.steps_per_measurement == 0:
            deformed = self.field.deformed(controls)
            self._surface = MovingSurface(self._task, self.field, deformed)
            self.guards.watch(deformed)
        self._steps += 1
        draws = self._surface.measurement.draw(self._count, self._task.rng)
        shifts = self._surface.shifts(draws, controls)
        self._cost = self._distance(shifts, self._surface.clean_normals(draws))
        shown = shifts.clone()  # Only the model's gradient comes back through this copy.
        if self.balance.is_struggling:
            normals = self._surface.normals(draws, controls.detach(), shifts.detach())
            shown.register_hook(lambda pull: pull.lerp(dots(pull, normals) * normals, self._tuning.unsliding))
        clouds = self._surface.clouds(draws, controls, shown)
        channels = clouds.channels
        channels.register_hook(self._rescaled)
        return replace(Clouds.from_channels(channels), sources=clouds.sources, is_whole=clouds.is_whole)

    def loss(self, output: Output) -> Tensor:
        """For the model's output on the latest `clouds`."""
        goal, balance = self._task.goal, self.balance
        missing_lead = self._lead.missing(output)
        margins = (goal.margin(output) + missing_lead).cpu()
        self.distance = self._cost.item()
        balance.observe(margins, self.distance)
        self._shares = balance.shares(margins)
        failure = (self._shares * (goal.margin(output, smooth=True) + missing_lead).cpu()).mean()
        guard_weight = max(balance.weight, self._tuning.least_guard_weight)
        return failure + balance.weight * self._cost + guard_weight * self.guards.penalty()

    def _distance(self, shifts: Tensor, normals: Tensor) -> Tensor:
        sliding = self._tuning.sliding_cost * dots(shifts, shifts)
        return (dots(shifts, normals) ** 2 + sliding + self._tuning.softness**2).sqrt().mean()

    def _rescaled(self, gradient: Tensor) -> Tensor:
        """To a length that doesn't depend on the model, so that small or saturated scores can't stall the search."""
        length = torch.linalg.vector_norm(gradient, dim=2, dtype=torch.float64).sum().item()
        if length > 0:
            strength = length / self._shares.mean().item()
            self._strength = strength**0.2 * self._strength**0.8 if self._strength else strength
            return gradient / max(self._strength, strength / 3) * self._tuning.pull
        return gradient
