"""The parameterisation: a smooth displacement of the space around a solid."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import Task
from advshape.attacks.surface.stacks import stacked
from advshape.geometry.mesh import Floats, Indices, Mesh, bounds
from advshape.geometry.print_checks import MIN_BASE_MM2, feet
from advshape.geometry.symmetry import NO_SYMMETRY, Symmetry
from advshape.kernels.backend import Backend
from advshape.kernels.shifts import dots
from advshape.kernels.spline import spline_at, splines_at

BASE_SPARE = 1.4
"""The feet keep this multiple of the area that the print checks ask for."""
_REACH_SHARE = 0.98
"""A little of the budget is left for finishing."""
_MARGIN = 2
"""Layers of control points around the solid. The bed lies in the layer of this number."""
_MOST_SAG = 0.7
"""The share of its height above the bed that a point may lose."""


Shifts = Callable[[Tensor], Tensor]
"""From [objects, ..., 3] places in the grids to how far the points there move."""


class Limits(NamedTuple):
    """No point moves further than `reach`. Feet stay on the bed, and nothing sinks below it."""

    reach: Tensor
    longest: Tensor
    """Of a control point. The longer they may be, the steeper a bump that has the whole reach."""
    lowest: Tensor
    """[z]: how far each layer may sag."""
    feet: Tensor
    """[x, y]: the columns that hold them."""

    def shifts(self, controls: Tensor, places: Tensor) -> Tensor:
        """For a stack of limits, [objects, x, y, z, 3] controls and [objects, ..., 3] places."""
        unlimited = splines_at(places.flatten(1, -2), controls, Backend.FAST)
        return _saturated(unlimited, self.reach.view(-1, 1, 1)).view_as(places)

    def applied(self, controls: Tensor) -> Tensor:
        longest = self.longest.view(-1, 1, 1, 1, 1)
        controls = controls * (longest * dots(controls, controls).maximum(longest**2).rsqrt())
        controls[..., 2] = controls[..., 2].maximum(self.lowest[:, None, None])
        # Mirrored about the bed, the field is horizontal on it. Away from the feet it may also lift.
        below, level, above = controls[..., _MARGIN - 1 : _MARGIN + 2, 2].unbind(-1)
        level.masked_fill_(self.feet, 0)
        stands = self.feet.flatten(1).any(1).view(-1, 1, 1)
        below.copy_(torch.where(self.feet, -above, below.maximum(-above).where(stands, below)))
        return controls


class Field:
    """A grid of B-spline control points, [x, y, z, 3], that is its own mirror image wherever the solid is."""

    def __init__(
        self,
        solid: Mesh,
        cell: float,
        reach: float,
        feet: Indices,
        overreach: float = 1.0,
        symmetry: Symmetry = NO_SYMMETRY,
    ) -> None:
        self.solid = solid
        self.cell = cell
        self.feet = feet
        self.symmetry = symmetry
        self._reach = reach
        self._overreach = overreach
        low, high = bounds(solid.vertices @ symmetry.axes)
        self._middle = (low + high) / 2
        self._middle[: symmetry.planes] = (solid.centroid @ symmetry.axes)[: symmetry.planes]
        self._bed = low[2]
        extent = 2 * np.maximum(high - self._middle, self._middle - low)
        self.size: Indices = (extent / cell).astype(int) + 2 * _MARGIN + 2

    @classmethod
    def around(cls, task: Task, cell: float, overreach: float = 1.0, symmetry: Symmetry = NO_SYMMETRY) -> "Field":
        printer = task.threat.printer
        standing = feet(task.solid, 2 * BASE_SPARE * MIN_BASE_MM2 * printer.mm**2) if printer.enabled else np.arange(0)
        return cls(task.solid, cell, _REACH_SHARE * task.budget, standing, overreach, symmetry)

    @staticmethod
    def give_one_size(fields: Sequence["Field"]) -> None:
        """So that their controls can be stacked."""
        size = np.max([field.size for field in fields], axis=0)
        for field in fields:
            field.size = size

    def at_rest(self) -> Tensor:
        return torch.zeros(*self.size, 3)

    def limits(self) -> Limits:
        held = np.zeros(self.size[:2], bool)
        for corners in self.places(self.solid.vertices[self.solid.faces[self.feet]]).numpy().astype(int):
            low, high = corners.min(0), corners.max(0)
            held[low[0] - 1 : high[0] + 3, low[1] - 1 : high[1] + 3] = True
        for axis in range(self.symmetry.planes):
            held |= np.flip(held, axis)
        sag = _MOST_SAG * self.cell * (torch.arange(self.size[2]) - _MARGIN).abs()
        lowest = -sag if len(self.feet) else torch.full_like(sag, -torch.inf)
        reach = torch.tensor(self._reach, dtype=torch.float32)
        return Limits(reach, self._overreach * reach, lowest, torch.from_numpy(held))

    def limited(self, controls: Tensor) -> Tensor:
        return stacked([self.limits()], controls.device).applied(controls[None])[0]

    def places(self, points: Floats) -> Tensor:
        """[..., 3] points, in the grid's own coordinates."""
        return torch.from_numpy(((points @ self.symmetry.axes - self._corner) / self.cell).astype(np.float32))

    @property
    def nodes(self) -> Tensor:
        """[x, y, z, 3]: where the control points stand."""
        in_grid = self._corner + self.cell * np.moveaxis(np.indices(tuple(self.size)), 0, -1)
        return torch.from_numpy(in_grid @ self.symmetry.axes.T).float()

    def shifts(self, points: Floats, controls: Tensor) -> Floats:
        """How far each of [points, 3] moves."""
        return _saturated(spline_at(self.places(points), controls, Backend.FAST), self._reach).numpy()

    def deformed(self, controls: Tensor) -> Mesh:
        return self.solid.with_vertices(self.solid.vertices + self.shifts(self.solid.vertices, controls))

    def relaxed(self, controls: Tensor, points: Floats) -> Tensor:
        """The field made more even around [points, 3], so that what lies there moves more nearly as one piece."""
        near = torch.zeros(*self.size, 1)
        near[tuple(self.places(points).round().long().T)] = 1
        return self.limited(controls.lerp(_evened(controls), (12 * _evened(near)).clamp(max=1)))

    @property
    def _corner(self) -> Floats:
        corner = self._middle - self.cell * (self.size - 1) / 2
        corner[2] = self._bed - _MARGIN * self.cell
        return corner


def _saturated(shifts: Tensor, reach: Tensor | float) -> Tensor:
    """Short shifts stay as they are, and long ones near the reach smoothly."""
    excess = (dots(shifts, shifts) / reach**2).square().square()
    return shifts * (1 + excess).rsqrt().sqrt().sqrt()


def _evened(grid: Tensor) -> Tensor:
    for axis in range(3):
        grid = (grid.roll(1, axis) + grid + grid.roll(-1, axis)) / 3
    return grid
