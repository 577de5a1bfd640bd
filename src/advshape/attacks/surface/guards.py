"""Keeps a deformation from crushing walls or folding the surface."""

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.surface.field import Warp
from advshape.geometry.mesh import Mesh, barycentric
from advshape.geometry.print_checks import opposite_faces, wall_thickness

_WATCHED = 384
_FIRST_WALL_SHARE = 0.85
"""Walls may get a little too thin, since finishing mends that more cheaply than the search avoids it."""
_MOST_SQUEEZE = 0.3
"""The share of its depth that the material under any face must keep."""


class WallGuard:
    """Each face and a point behind it form a probe. The most squeezed probes are watched, and penalised."""

    def __init__(self, solid: Mesh, warp: Warp, wall: float) -> None:
        self._warp, self._solid, self._wall = warp, solid, _FIRST_WALL_SHARE * wall
        self._weight = 0.5
        depth = wall_thickness(solid, max(self._wall / _MOST_SQUEEZE, 0.02))
        self._behind = solid.face_centres - solid.face_normals * depth[:, None]
        least = np.clip(self._wall, _MOST_SQUEEZE * depth, 0.95 * depth)
        self._limits = torch.from_numpy(np.column_stack([least, solid.face_areas])).float()
        self._watched = np.arange(0)

    def tighten(self) -> None:
        """For when finishing could not mend what the guard let through."""
        self._wall, self._weight = 1.2 * self._wall, 3 * self._weight
        self._limits[:, 0] *= 1.2

    def find_new_walls(self, deformed: Mesh) -> None:
        """Shear can pinch a blunt edge into a thin fin. Its probes then reach across to the fin's other side."""
        if not self._wall:
            return
        opposite, depth = opposite_faces(deformed, self._wall)
        thin = np.flatnonzero(opposite >= 0)
        across = deformed.face_centres[thin] - deformed.face_normals[thin] * depth[thin, None]
        corners = self._solid.faces[opposite[thin]]
        weights = barycentric(across, deformed.vertices[corners])
        self._behind[thin] = np.einsum("fc,fci->fi", weights, self._solid.vertices[corners])
        self._limits[thin, 0] = self._wall

    def watch(self, deformed: Mesh, controls: Tensor) -> None:
        behind = self._warp.moved(self._behind, controls.detach()).numpy()
        corners = torch.from_numpy(np.concatenate([deformed.vertices.take(deformed.faces.T, 0), behind[None]])).float()
        room = _room(corners, self._limits)
        self._watched = room.topk(min(_WATCHED, len(room)), largest=False).indices.numpy()

    def penalty(self, controls: Tensor) -> Tensor:
        faces = self._solid.faces[self._watched]
        probes = np.concatenate([*self._solid.vertices.take(faces.T, 0), self._behind[self._watched]])
        moved = self._warp.moved(probes, controls)
        return (
            self._weight
            * (1 - _room(moved.view(4, len(faces), 3), self._limits[self._watched])).relu().square().sum()
            / _WATCHED
        )


def _room(corners: Tensor, limits: Tensor) -> Tensor:
    """The heights of [4, probes, 3] tetrahedra over the least allowed. A collapsing face counts as a loss of height."""
    a, b, c, behind = corners
    least_height, clean_area = limits.T
    twice_area = torch.linalg.cross(b - a, c - a)
    return ((a - behind) * twice_area).sum(1) / twice_area.norm(dim=1).maximum(clean_area) / least_height
