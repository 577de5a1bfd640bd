"""The parameterisation: a smooth displacement of the space around a solid."""

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Task
from advshape.geometry.mesh import Floats, Indices, Mesh
from advshape.geometry.print_checks import MIN_BASE_MM2, feet
from advshape.kernels.backend import Backend
from advshape.kernels.shifts import within_budget
from advshape.kernels.spline import spline_at

_REACH_SHARE = 0.98
"""A little of the budget is left for finishing."""
_BED_LAYER = 2
_MOST_SAG = 0.7
"""The share of its height above the bed that a point may lose."""


class Field:
    """Its parameters are [x, y, z, 3] B-spline control points. None is longer than `reach`, so no point moves more.

    If there are `feet`, those faces stay flat on the bed, and nothing sinks below it.
    """

    def __init__(self, solid: Mesh, cell: float, reach: float, feet: Indices) -> None:
        self.solid = solid
        self.feet = feet
        self._cell = cell
        self._reach = reach
        self._corner = solid.vertices.min(0) - _BED_LAYER * cell
        self._size = ((solid.vertices.max(0) - self._corner) / cell).astype(int) + 4
        self._lowest = -_MOST_SAG * cell * (torch.arange(self._size[2]) - _BED_LAYER).abs()
        self._feet = torch.zeros(*self._size[:2], dtype=torch.bool)
        for corners in solid.vertices[solid.faces[feet]]:
            low, high = (((ends - self._corner) / cell).astype(int) for ends in (corners.min(0), corners.max(0)))
            self._feet[low[0] - 1 : high[0] + 3, low[1] - 1 : high[1] + 3] = True
        self.parameters = torch.zeros(*self._size, 3)

    @classmethod
    def around(cls, task: Task, cell: float, base_spare: float) -> "Field":
        printer = task.threat.printer
        standing = feet(task.solid, 2 * base_spare * MIN_BASE_MM2 * printer.mm**2) if printer.enabled else np.arange(0)
        return cls(task.solid, cell, _REACH_SHARE * task.budget, standing)

    @property
    def places(self) -> Tensor:
        """[x, y, z, 3]: where the control points stand."""
        return torch.from_numpy(self._corner + self._cell * np.moveaxis(np.indices(self._size), 0, -1)).float()

    def shifts(self, points: Floats, controls: Tensor) -> Tensor:
        """How far each of [points, 3] moves."""
        places = torch.from_numpy(((points - self._corner) / self._cell).astype(np.float32))
        return spline_at(places, controls, Backend.FAST)

    def moved(self, points: Floats, controls: Tensor) -> Tensor:
        return torch.from_numpy(points).float() + self.shifts(points, controls)

    def deformed(self, controls: Tensor) -> Mesh:
        solid = self.solid
        return solid.with_vertices(solid.vertices + self.shifts(solid.vertices, controls.detach()).numpy())

    def relaxed(self, controls: Tensor, places: Floats) -> Tensor:
        """The field made more even around [places, 3], so that what lies there moves more nearly as one piece."""
        near = torch.zeros(*self._size, 1)
        near[tuple(np.round((places - self._corner) / self._cell).astype(int).T)] = 1
        return self.limited(controls.lerp(_blurred(controls), (12 * _blurred(near)).clamp(max=1)))

    def projected(self) -> Tensor:
        return self.limited(self.parameters)

    def limited(self, controls: Tensor) -> Tensor:
        controls = within_budget(controls, self._reach)
        if len(self.feet):
            controls[..., 2] = controls[..., 2].maximum(self._lowest)
            # Mirrored about the bed, the field is horizontal on it. Away from the feet it may also lift.
            below, level, above = controls[:, :, _BED_LAYER - 1 : _BED_LAYER + 2, 2].unbind(2)
            level.masked_fill_(self._feet, 0)
            below.copy_(torch.where(self._feet, -above, below.maximum(-above)))
        return controls


def _blurred(grid: Tensor) -> Tensor:
    for axis in range(3):
        grid = (grid.roll(1, axis) + grid + grid.roll(-1, axis)) / 3
    return grid
