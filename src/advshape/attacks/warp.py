"""The surface attack's parameterisation: a smooth flow of the space around a solid."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from advshape.attacks.projections import within_budget
from advshape.geometry.mesh import Mesh
from advshape.kernels.backend import Backend
from advshape.kernels.flow import carry

_EULER_STEPS = 4


class Warp:
    """Velocities are [x, y, z, 3] B-spline control points. None is longer than `reach`, so no point moves further.

    A flow doesn't tear or fold what it carries, which is why the result is still a solid.
    """

    def __init__(self, solid: Mesh, cell: float, reach: float, keep_bed: bool) -> None:
        self.cell, self.reach, self.keep_bed = cell, reach, keep_bed
        self._bed_layer = int(reach / cell) + 2
        self._corner = solid.vertices.min(0) - self._bed_layer * cell
        self._shape = np.ceil((solid.vertices.max(0) + reach - self._corner) / cell).astype(int) + 3
        self._steps = 1

    def at_rest(self) -> Tensor:
        return torch.zeros(*self._shape, 3)

    def shifts(self, points: NDArray[np.floating], velocities: Tensor) -> Tensor:
        """How far each of [points, 3] is carried."""
        places = torch.from_numpy(((points - self._corner) / self.cell).astype(np.float32))
        return (carry(places, velocities / self.cell, self._steps, Backend.FAST) - places) * self.cell

    def deformed(self, solid: Mesh, velocities: Tensor) -> Mesh:
        return solid.with_vertices(solid.vertices + self.shifts(solid.vertices, velocities.detach()).numpy())

    def projected(self, velocities: Tensor) -> Tensor:
        velocities = within_budget(velocities, self.reach)
        if self.keep_bed:
            # Mirrored about the bed, the flow can't cross it: the base stays flat, and nothing sinks below it.
            velocities[:, :, self._bed_layer, 2] = 0
            velocities[:, :, self._bed_layer - 1] = velocities[:, :, self._bed_layer + 1] * torch.tensor([1, 1, -1])
        return velocities
