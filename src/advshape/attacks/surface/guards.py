"""Keeps a deformation printable: no crushed wall, folded or crumpled surface, or shrunken base."""

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.surface.field import Field
from advshape.attacks.surface.tuning import Tuning
from advshape.geometry.cloud import choose_faces
from advshape.geometry.mesh import Indices, Mesh, barycentric
from advshape.geometry.print_checks import MIN_BASE_MM2, opposite_faces, wall_thickness
from advshape.geometry.printer import Printer
from advshape.geometry.topology import crossings
from advshape.judge.candidates import MAX_AREA_RATIO

_WATCHED_PROBES, _FACES_DRAWN = 384, 512
_FREE_AREA_RATIO = MAX_AREA_RATIO - 0.1
_BEYOND_MENDING = 0.25
"""Finishing can't mend a wall that has less than this share of the thickness it needs."""


class Guards:
    def __init__(self, field: Field, printer: Printer, tuning: Tuning, rng: np.random.Generator) -> None:
        self.walls = WallGuard(field, printer.wall, tuning)
        self.areas = AreaGuard(field, printer.mm, tuning, rng)
        self._field = field
        self._wall = printer.wall
        self._rounds = tuning.untangling_rounds

    def watch(self, deformed: Mesh) -> None:
        self.walls.watch(deformed)
        self.areas.watch(deformed)

    def penalty(self) -> Tensor:
        return self.walls.penalty() + self.areas.growth_penalty() + self.areas.base_penalty()

    def untangled(self, controls: Tensor) -> Mesh:
        """The deformed solid, with the field relaxed wherever the sides of a narrow gap or fin would cross."""
        controls = self._field.limited(controls)
        for _ in range(self._rounds):
            deformed = self._field.deformed(controls)
            tangled = crossings(deformed).ravel()
            if self._wall and not len(tangled):
                tangled = np.flatnonzero(opposite_faces(deformed, _BEYOND_MENDING * self._wall)[0] >= 0)
            if not len(tangled):
                return deformed
            controls = self._field.relaxed(controls, self._field.solid.face_centres[tangled])
        return self._field.deformed(controls)


class WallGuard:
    """Each face and a point behind it form a probe. The most squeezed probes are watched, and penalised."""

    def __init__(self, field: Field, wall: float, tuning: Tuning) -> None:
        solid = field.solid
        self._field = field
        self._wall = tuning.wall_share * wall
        self._weight = tuning.wall_weight
        depth = wall_thickness(solid, max(self._wall / tuning.most_squeeze, 0.02))
        self._behind = solid.face_centres - solid.face_normals * depth[:, None]
        least = np.clip(self._wall, tuning.most_squeeze * depth, 0.95 * depth)
        self._limits = torch.from_numpy(np.column_stack([least, solid.face_areas])).float()
        self._watched = np.arange(0)

    def tighten(self) -> None:
        """For when finishing could not mend what the guard let through."""
        self._wall *= 1.2
        self._limits[:, 0] *= 1.2
        self._weight *= 3

    def watch(self, deformed: Mesh) -> None:
        if self._wall:
            self._find_new_walls(deformed)
        behind = self._field.moved(self._behind, self._field.parameters.detach()).numpy()
        corners = torch.from_numpy(np.concatenate([deformed.vertices.take(deformed.faces.T, 0), behind[None]])).float()
        room = _room(corners, self._limits)
        self._watched = room.topk(min(_WATCHED_PROBES, len(room)), largest=False).indices.numpy()

    def penalty(self) -> Tensor:
        solid = self._field.solid
        faces = solid.faces[self._watched]
        probes = np.concatenate([*solid.vertices.take(faces.T, 0), self._behind[self._watched]])
        moved = self._field.moved(probes, self._field.parameters).view(4, len(faces), 3)
        lack = (1 - _room(moved, self._limits[self._watched])).relu()
        return self._weight * lack.square().sum() / _WATCHED_PROBES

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


def _room(corners: Tensor, limits: Tensor) -> Tensor:
    """The heights of [4, probes, 3] tetrahedra over the least allowed. A collapsing face counts as a loss of height."""
    a, b, c, behind = corners
    least_height, clean_area = limits.T
    twice_area = torch.linalg.cross(b - a, c - a)
    return ((a - behind) * twice_area).sum(1) / twice_area.norm(dim=1).maximum(clean_area) / least_height


class AreaGuard:
    def __init__(self, field: Field, mm: float, tuning: Tuning, rng: np.random.Generator) -> None:
        self._field = field
        self._base_area = tuning.base_spare * MIN_BASE_MM2 * mm**2
        self._tuning = tuning
        self._rng = rng
        self._cumulative_area = field.solid.face_areas.cumsum()
        self._excess = 0.0

    def watch(self, deformed: Mesh) -> None:
        self._excess = max(deformed.area / self._field.solid.area - _FREE_AREA_RATIO, 0)

    def growth_penalty(self) -> Tensor | float:
        if not self._excess:
            return 0.0
        faces = choose_faces(self._cumulative_area, _FACES_DRAWN, self._rng)
        ratios = self._moved_areas(faces) / torch.from_numpy(self._field.solid.face_areas[faces]).float()
        return self._tuning.growth_weight * self._excess * ratios.mean()

    def base_penalty(self) -> Tensor | float:
        if not len(self._field.feet):
            return 0.0
        lack = (1 - self._moved_areas(self._field.feet).sum() / self._base_area).relu()
        return self._tuning.base_weight * lack.square()

    def _moved_areas(self, faces: Indices) -> Tensor:
        solid = self._field.solid
        corners = solid.vertices[solid.faces[faces].T.ravel()]
        a, b, c = self._field.moved(corners, self._field.parameters).view(3, len(faces), 3)
        return torch.linalg.cross(b - a, c - a).norm(dim=1) / 2
