"""A round is a few steps on one measurement of the deformed solid. All that they need is made first, on the host."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Task
from advshape.attacks.surface.field import Field
from advshape.attacks.surface.patches import Patches
from advshape.core.clouds import Clouds
from advshape.geometry.mesh import Mesh
from advshape.kernels.grouping import take
from advshape.sensing.conditions import Specimen


class MovingSurface(NamedTuple):
    """A measurement whose points follow the field as it goes on changing, and the draws from it."""

    unshifted: Tensor
    """[points, 3]: the measured points, less the field's shifts at that time."""
    patches: Patches
    """Of the clean surface under each."""
    rows: Tensor
    """[steps, clouds, points]"""
    poses: Tensor
    """[steps, clouds, 3, 3]"""

    def clouds(self, step: int, shifts: Tensor, normals: Tensor | None) -> Clouds:
        """For a stack of these, and the [objects, drawn, 3] shifts of the step's rows."""
        rows, poses = self.rows[:, step], self.poses[:, step].flatten(0, 1)
        points = (take(self.unshifted, rows.flatten(1)) + shifts).view(len(poses), -1, 3)
        return Clouds(points, None if normals is None else normals.view_as(points)).posed(poses)


Sources = list[tuple[Hashable, ...]]
"""The clouds' `sources`, at each step."""


def measured(
    task: Task, field: Field, controls: Tensor, deformed: Mesh, steps: int, clouds: int
) -> tuple[MovingSurface, Sources]:
    solid, rng = field.solid, task.rng
    measurement = task.threat.condition.measure(Specimen(task.cloud, deformed), task.model.about.inputs, rng)
    cloud = measurement.cloud
    assert cloud.faces is not None
    at_rest = cloud.points - (deformed.face_centres - solid.face_centres)[cloud.faces]
    draws = [measurement.draw(clouds, rng) for _ in range(steps)]
    upright = np.tile(np.eye(3, dtype=np.float32), (clouds, 1, 1))
    surface = MovingSurface(
        unshifted=torch.from_numpy(cloud.points - field.shifts(at_rest, controls)).float(),
        patches=Patches.at(field, at_rest, solid.face_normals[cloud.faces], rng),
        rows=torch.from_numpy(np.stack([each.rows for each in draws])),
        poses=torch.from_numpy(np.stack([upright if each.poses is None else each.poses for each in draws])),
    )
    return surface, [each.sources for each in draws]
