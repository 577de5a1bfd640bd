"""Changes of position, orientation and scale."""

from dataclasses import dataclass, field

import numpy as np

from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh


@dataclass(frozen=True, eq=False)
class Frame:
    """Maps p to scale * rotation @ (p - origin). Subtracting first keeps survey coordinates precise."""

    origin: Floats
    scale: float = 1.0
    rotation: Floats = field(default_factory=lambda: np.eye(3))

    def points(self, points: Floats) -> Floats:
        return (points - self.origin) @ (self.scale * self.rotation.T)

    def mesh(self, mesh: Mesh) -> Mesh:
        return mesh.with_vertices(self.points(mesh.vertices))

    def cloud(self, cloud: Cloud) -> Cloud:
        return Cloud(self.points(cloud.points), cloud.normals @ self.rotation.T)

    def inverse(self) -> "Frame":
        return Frame(self.points(np.zeros(3)), 1 / self.scale, self.rotation.T)

    def then(self, other: "Frame") -> "Frame":
        return Frame(self.inverse().points(other.origin), self.scale * other.scale, other.rotation @ self.rotation)

    @property
    def matrix(self) -> Floats:
        """4 × 4, for column vectors."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.scale * self.rotation, self.points(np.zeros(3))
        return matrix
