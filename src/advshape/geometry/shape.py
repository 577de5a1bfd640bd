"""An object as the user gave it: a mesh or a cloud, in its own frame and units."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advshape.geometry.axes import to_z_up
from advshape.geometry.cloud import Cloud, sample_surface, subset
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Indices, Mesh, lengths
from advshape.geometry.normals import estimate_normals


@dataclass(frozen=True, eq=False)
class Shape:
    points: Floats
    """[points, 3]: a cloud's points, or a mesh's vertices."""
    faces: Indices | None = None
    normals: Floats | None = None
    """A cloud's normals, if it has usable ones."""
    up: str | None = None
    """None when neither the file nor the user said; Z is then assumed."""
    in_millimetres: bool = False
    """True for the STL files in a result folder."""
    name: str = "shape"
    file: str | None = None
    file_sha256: str | None = None

    @cached_property
    def mesh(self) -> Mesh | None:
        return None if self.faces is None else Mesh(self.points, self.faces)

    @cached_property
    def sha256(self) -> str:
        """A hash of the geometry, whatever file or array it came from."""
        digest = hashlib.sha256(np.ascontiguousarray(self.points).data)
        if self.faces is not None:
            digest.update(np.ascontiguousarray(self.faces).data)
        return digest.hexdigest()

    @cached_property
    def frame(self) -> Frame:
        """From the shape's own frame to the one inside: Z up, centred, of radius 1."""
        centre = self.mesh.centroid if self.mesh else self.points.mean(0)
        return Frame(centre, 1 / lengths(self.points - centre).max(), to_z_up(self.up or "z"))

    def sample(self, count: int, rng: np.random.Generator, with_normals: bool = False) -> Cloud:
        """Up to `count` random points, in the shape's own frame. Missing normals are zero unless asked for."""
        if self.mesh:
            return sample_surface(self.mesh, count, rng)
        return self._cloud(subset(len(self.points), min(count, len(self.points)), rng), with_normals)

    def leading(self, count: int, with_normals: bool = False) -> Cloud:
        """Up to `count` of a cloud's points, from its start."""
        return self._cloud(np.arange(min(count, len(self.points))), with_normals)

    def _cloud(self, rows: Indices, with_normals: bool) -> Cloud:
        points = self.points[rows]
        if self.normals is not None:
            return Cloud(points, self.normals[rows])
        return Cloud(points, estimate_normals(points) if with_normals else np.zeros_like(points))

    def rng(self, seed: int, purpose: str) -> np.random.Generator:
        """Random numbers that depend on the run's seed and this object, and not on its place in a batch."""
        return np.random.default_rng([seed, int(self.sha256[:16], 16), *purpose.encode()])
