"""Keeps a deformation printable: no crushed wall, folded or crumpled surface, or shrunken base."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from advshape.attacks.surface.field import BASE_SPARE, Field, Shifts
from advshape.attacks.surface.tuning import Tuning
from advshape.geometry.mesh import Floats, Mesh, barycentric
from advshape.geometry.print_checks import MIN_BASE_MM2, opposite_faces, wall_thickness
from advshape.geometry.printer import Printer
from advshape.geometry.topology import crossings
from advshape.judge.candidates import MAX_AREA_RATIO

_WATCHED_WALLS, _WATCHED_FEET = 384, 64
_FREE_AREA_RATIO = MAX_AREA_RATIO - 0.1
_BEYOND_MENDING = 0.25
"""Finishing can't mend a wall that has less than this share of the thickness it needs."""


class Watched(NamedTuple):
    """A probe is a face and a point behind it. These are the most squeezed ones, and then some of the feet."""

    corners: Tensor
    """[4, probes, 3], at rest."""
    places: Tensor
    """The same in the grid."""
    limits: Tensor
    """[probes, 2]: the least height, and the clean area."""
    wall_weight: Tensor
    base_needed: Tensor
    """The share of their area that the feet must keep."""
    excess_area: Tensor

    def penalties(self, shifts_at: Shifts, area_ratios: Tensor, tuning: Tuning) -> Tensor:
        """[objects, 3], for walls, growth and base, from a stack of these."""
        room, areas = _room_and_area(self.corners + shifts_at(self.places), self.limits)
        walls = (1 - room[:, :_WATCHED_WALLS]).relu().square().mean(1)
        base = areas[:, _WATCHED_WALLS:].sum(1) / self.limits[:, _WATCHED_WALLS:, 1].sum(1)
        lack = (self.base_needed - base).relu() / self.base_needed.clamp(min=1e-3)
        growth = self.excess_area * area_ratios
        return torch.stack([self.wall_weight * walls, tuning.growth_weight * growth, tuning.base_weight * lack**2], 1)


class Guards:
    def __init__(self, field: Field, printer: Printer, tuning: Tuning) -> None:
        solid = field.solid
        self._field = field
        self._printer = printer
        self._wall = tuning.wall_share * printer.wall
        self._weight = tuning.wall_weight
        depth = wall_thickness(solid, max(self._wall / tuning.most_squeeze, 0.02))
        self._behind = solid.face_centres - solid.face_normals * depth[:, None]
        least = np.clip(self._wall, tuning.most_squeeze * depth, 0.95 * depth)
        self._limits = torch.from_numpy(np.column_stack([least, solid.face_areas])).float()

    def tighten(self) -> None:
        """For when finishing could not mend what the guards let through."""
        self._wall *= 1.2
        self._limits[:, 0] *= 1.2
        self._weight *= 3

    def watched(self, controls: Tensor, deformed: Mesh) -> Watched:
        field, solid = self._field, self._field.solid
        if self._wall:
            self._find_new_walls(deformed)
        behind = self._behind + field.shifts(self._behind, controls)
        room, _ = _room_and_area(_probes(deformed, behind, slice(None)), self._limits)
        walls = np.resize(room.topk(min(_WATCHED_WALLS, len(room)), largest=False).indices.numpy(), _WATCHED_WALLS)
        feet = field.feet if len(field.feet) else walls
        faces = np.concatenate([walls, feet[np.linspace(0, len(feet), _WATCHED_FEET, endpoint=False, dtype=int)]])
        corners = _probes(solid, self._behind, faces)
        needed = BASE_SPARE * MIN_BASE_MM2 * self._printer.mm**2 / solid.face_areas[feet].sum()
        excess = max(deformed.area / solid.area - _FREE_AREA_RATIO, 0)
        numbers = torch.tensor([self._weight, needed if len(field.feet) else 0, excess], dtype=torch.float32)
        return Watched(corners, field.places(corners.numpy()), self._limits[faces], *numbers)

    def untangled(self, controls: Tensor, rounds: int = 12) -> Tensor:
        """The field, relaxed wherever the sides of a narrow gap or fin would cross."""
        controls = self._field.limited(controls)
        wall = self._printer.wall
        for _ in range(rounds):
            deformed = self._field.deformed(controls)
            tangled = crossings(deformed).ravel()
            if wall and not len(tangled):
                tangled = np.flatnonzero(opposite_faces(deformed, _BEYOND_MENDING * wall)[0] >= 0)
            if not len(tangled):
                break
            controls = self._field.relaxed(controls, self._field.solid.face_centres[tangled])
        return controls

    def eased(self, controls: Tensor) -> Tensor | None:
        """The field, relaxed around the flaws that finishing leaves; None if there are none."""
        deformed = self._field.deformed(controls)
        if not len(flaws := self._printer.flaws(deformed)):
            return None
        faces = KDTree(deformed.face_centres).query(flaws)[1]
        return self._field.relaxed(controls, self._field.solid.face_centres[faces])

    def _find_new_walls(self, deformed: Mesh) -> None:
        """Shear can pinch a blunt edge into a thin fin. Its probes then reach across to the fin's other side."""
        solid = self._field.solid
        opposite, depth = opposite_faces(deformed, self._wall)
        thin = np.flatnonzero(opposite >= 0)
        across = deformed.face_centres[thin] - deformed.face_normals[thin] * depth[thin, None]
        corners = solid.faces[opposite[thin]]
        weights = barycentric(across, deformed.vertices[corners])
        self._behind[thin] = np.einsum("fc,fci->fi", weights, solid.vertices[corners])
        self._limits[thin, 0] = self._wall


def _probes(mesh: Mesh, behind: Floats, faces: np.ndarray | slice) -> Tensor:
    return torch.from_numpy(np.concatenate([mesh.vertices.take(mesh.faces[faces].T, 0), behind[None, faces]])).float()


def _room_and_area(corners: Tensor, limits: Tensor) -> tuple[Tensor, Tensor]:
    """The heights of [..., 4, probes, 3] tetrahedra over the least allowed. A collapsing face counts as losing some."""
    a, b, c, behind = corners.unbind(-3)
    least_height, clean_area = limits.unbind(-1)
    across = torch.linalg.cross(b - a, c - a)
    twice_area = across.norm(dim=-1)
    return ((a - behind) * across).sum(-1) / twice_area.maximum(clean_area) / least_height, twice_area / 2
