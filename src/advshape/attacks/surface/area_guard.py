"""Keeps a deformation from crumpling the surface or shrinking its base."""

import numpy as np
import torch
from torch import Tensor

from advshape.attacks.base import MAX_AREA_RATIO
from advshape.attacks.surface.field import Warp
from advshape.geometry.cloud import choose_faces
from advshape.geometry.mesh import Indices, Mesh

_FREE_AREA_RATIO = MAX_AREA_RATIO - 0.1
_FACES_DRAWN = 512
_BASE_WEIGHT = 0.1


class AreaGuard:
    def __init__(self, solid: Mesh, warp: Warp, feet: Indices, base_area: float, rng: np.random.Generator) -> None:
        self._solid, self._warp, self._feet, self._base_area, self._rng = solid, warp, feet, base_area, rng
        self._excess, self._cumulative_area = 0.0, solid.face_areas.cumsum()

    def watch(self, deformed: Mesh) -> None:
        self._excess = max(deformed.area / self._solid.area - _FREE_AREA_RATIO, 0)

    def growth_penalty(self, controls: Tensor) -> Tensor | float:
        if not self._excess:
            return 0.0
        faces = choose_faces(self._cumulative_area, _FACES_DRAWN, self._rng)
        ratios = self._moved_areas(faces, controls) / torch.from_numpy(self._solid.face_areas[faces]).float()
        return self._excess * ratios.mean()

    def base_penalty(self, controls: Tensor) -> Tensor | float:
        if not len(self._feet):
            return 0.0
        return _BASE_WEIGHT * (1 - self._moved_areas(self._feet, controls).sum() / self._base_area).relu().square()

    def _moved_areas(self, faces: Indices, controls: Tensor) -> Tensor:
        corners = self._solid.vertices[self._solid.faces[faces].T.ravel()]
        a, b, c = self._warp.moved(corners, controls).view(3, len(faces), 3)
        return torch.linalg.cross(b - a, c - a).norm(dim=1) / 2
