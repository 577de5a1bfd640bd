"""An object's corrupted clouds, as an evaluation makes them."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advshape.core.model import Inputs
from advshape.corruptions.kinds import GROUPS, KINDS, Corruption
from advshape.corruptions.scans import SCANS, surface_of
from advshape.geometry.cloud import Cloud, subset
from advshape.geometry.mesh import Floats, bounds, unit
from advshape.geometry.normals import estimate_normals, transfer_normals
from advshape.geometry.queries import MeshIndex
from advshape.geometry.shape import Shape

_LEFT_IN_THE_SPHERE = "gaussian", "cutout", "density", "density_inc"
_TANGENT_STEP = 1e-4


@dataclass(frozen=True)
class Corruptible:
    shape: Shape
    seed: int

    def cloud(self, kind: str, severity: int, inputs: Inputs) -> Cloud:
        """In the inside frame, in random order. It depends on the geometry and the seed, and on no other cloud."""
        rng = self.shape.rng(self.seed, f"corruption {kind} {severity}")
        if kind in SCANS:
            return SCANS[kind](self._surface, inputs.points, severity, rng)
        count = 2 * inputs.points if kind == "density_inc" else inputs.points
        clean = self.shape.frame.cloud(self.shape.sample(count, rng, inputs.normals))
        clean = clean[subset(len(clean), count, rng)]
        replay = deepcopy(rng)
        points = KINDS[kind](clean.points, severity, rng)
        if not inputs.normals:
            normals = np.zeros_like(points)
        elif kind in GROUPS["transformation"]:
            normals = _carried_normals(clean, KINDS[kind], severity, replay)
        elif kind in GROUPS["noise"]:  # True normals would give the model a channel that the noise never reached.
            normals = estimate_normals(points, outward=transfer_normals(points, clean).normals)
        else:
            normals = transfer_normals(points, clean, neighbours=2).normals
        return Cloud(points, normals)[rng.permutation(len(points))]

    def as_published(self, cloud: Cloud, kind: str) -> Cloud:
        """ModelNet40-C's files hold most kinds fitted to the cube from -1 to 1, and so larger than in training."""
        if kind in _LEFT_IN_THE_SPHERE:
            return cloud
        low, high = bounds(self._surface.mesh.vertices if kind == "lidar" else cloud.points)
        return Cloud((2 * cloud.points - low - high) / (high - low).max(), cloud.normals)

    @cached_property
    def _surface(self) -> MeshIndex:
        return surface_of(self.shape)


def _carried_normals(clean: Cloud, transform: Corruption, severity: int, rng: np.random.Generator) -> Floats:
    """Those of a tiny triangle at each point, once it is transformed too."""
    first = unit(np.cross(clean.normals, np.eye(3)[np.abs(clean.normals).argmin(1)]))
    second = np.cross(clean.normals, first)
    corners = np.concatenate([clean.points + _TANGENT_STEP * side for side in (0, first, second)])
    a, b, c = np.split(transform(corners, severity, rng), 3)
    return unit(np.cross(b - a, c - a))
