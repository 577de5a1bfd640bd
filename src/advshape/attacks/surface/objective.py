"""What the surface attack minimises: the margin on fresh sightings of a deformed solid, and the distance moved."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.base import Task
from advshape.attacks.surface.area_guard import AreaGuard
from advshape.attacks.surface.balance import Balance
from advshape.attacks.surface.field import Warp
from advshape.attacks.surface.guards import WallGuard
from advshape.attacks.surface.sightings import Sightings
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh, unit
from advshape.geometry.print_checks import MIN_BASE_MM2, feet, opposite_faces
from advshape.geometry.topology import crossings
from advshape.kernels.backend import Backend
from advshape.kernels.shifts import dots

_REWEIGH_EVERY, _RESCAN_EVERY = 10, 50
_SLIDING_COST, _SOFTNESS = 0.05, 0.002
"""Sliding along the surface changes it little, and below this distance the cost is quadratic."""
_LEAST_LIMIT_WEIGHT = 8.0
"""The limits must hold also when distance is given almost no weight."""
_BASE_SPARE = 1.4
_UNTANGLING_ROUNDS, _BEYOND_MENDING = 12, 0.25
"""Finishing can't mend a wall that has less than this share of the thickness it needs."""


class Deformation:
    def __init__(self, task: Task, solid: Mesh, cell: float, clouds: int, safety: float) -> None:
        self.task, self.solid, self.clouds, self.balance = task, solid, clouds, Balance(safety)
        base_area = _BASE_SPARE * MIN_BASE_MM2 * task.scanner.mm**2
        standing = feet(solid, 2 * base_area) if task.wall else np.arange(0)
        # A little of the budget is left for finishing.
        self.warp = Warp(solid, cell, 0.98 * task.budget, standing)
        self.parameters = self.warp.at_rest()
        self._sightings, self.walls = Sightings(solid, task), WallGuard(solid, self.warp, task.wall)
        self._areas = AreaGuard(solid, self.warp, standing, base_area, task.rng)
        self.distance, self._steps = 0.0, 0

    def loss(self) -> Tensor:
        self._follow_the_surface()
        drawn, offsets = self._sightings.draw(
            self.clouds, lambda at: self.warp.moved(at, self.parameters.detach()).numpy()
        )
        shifts = self.warp.shifts(drawn.points, self.parameters)
        logits = self.task.victim.logits(self._as_seen(drawn, shifts, offsets), Backend.SURFACE).cpu()
        margins = self.task.goal.margin(logits.detach())
        self.balance.observe(margins)
        failure = (self.balance.urgency(margins) * self.task.goal.margin(logits, smooth=True)).mean()
        outward = dots(shifts, torch.from_numpy(drawn.normals).float())
        distance = (outward**2 + _SLIDING_COST * dots(shifts, shifts) + _SOFTNESS**2).sqrt().mean()
        self.distance = distance.item()
        controls = self.parameters
        limits = (
            self.walls.penalty(controls) + self._areas.growth_penalty(controls) + self._areas.base_penalty(controls)
        )
        return failure + self.balance.weight * distance + max(self.balance.weight, _LEAST_LIMIT_WEIGHT) * limits

    def projected(self) -> Tensor:
        return self.warp.projected(self.parameters)

    def untangled(self, controls: Tensor) -> Mesh:
        """The deformed solid, with the field relaxed wherever the sides of a narrow gap or fin would cross."""
        controls = self.warp.projected(controls)
        for _ in range(_UNTANGLING_ROUNDS):
            deformed = self.warp.deformed(self.solid, controls)
            tangled = crossings(deformed).ravel()
            if self.task.wall and not len(tangled):
                tangled = np.flatnonzero(opposite_faces(deformed, _BEYOND_MENDING * self.task.wall)[0] >= 0)
            if not len(tangled):
                break
            controls = self.warp.relaxed(controls, self.solid.face_centres[tangled])
        return deformed

    def _follow_the_surface(self) -> None:
        """Areas, visibility and thin spots change slowly, so they are refreshed only now and then."""
        self._steps += 1
        if self._steps % _REWEIGH_EVERY == 0:
            deformed = self.warp.deformed(self.solid, self.parameters)
            if self._steps % _RESCAN_EVERY == 0:
                self._sightings.rescan(deformed)
            if self._steps % (2 * _REWEIGH_EVERY) == 0:
                self.walls.find_new_walls(deformed)
            self._sightings.reweigh(deformed)
            self.walls.watch(deformed, self.parameters)
            self._areas.watch(deformed)

    def _as_seen(self, drawn: Cloud, shifts: Tensor, offsets: Floats | float) -> Tensor:
        """[clouds, points, channels]: moved, with the scanner's noise, and turned."""
        noise = drawn.normals * self.task.rng.normal(0, self.task.scanner.noise, (len(drawn), 1))
        vectors = torch.from_numpy(drawn.points + noise + offsets).float() + shifts
        if self.balance.is_struggling:
            # With the budget running out, less of it should go to sliding, which resampling partly undoes.
            normals = self._moved_normals(drawn, shifts).detach()
            vectors.register_hook(lambda gradient: (gradient + dots(gradient, normals) * normals) / 2)
        if self.task.victim.normals:
            vectors = torch.cat([vectors, self._moved_normals(drawn, shifts)], 1)
        turns = torch.from_numpy(self._sightings.headings(self.clouds))
        return (vectors.view(self.clouds, -1, 3) @ turns).view(self.clouds, self.task.victim.points, -1)

    def _moved_normals(self, drawn: Cloud, shifts: Tensor, step: float = 0.005) -> Tensor:
        """From two short tangents, carried along with each point."""
        first = unit(np.cross(drawn.normals, [0.53, 0.31, 0.79]))
        tangents = (step * first, step * np.cross(drawn.normals, first))
        a, b = (
            torch.from_numpy(t).float() + self.warp.shifts(drawn.points + t, self.parameters) - shifts for t in tangents
        )
        return F.normalize(torch.linalg.cross(a, b), dim=1)
