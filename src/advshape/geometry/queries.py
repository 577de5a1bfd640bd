"""Closest points and rays against a mesh."""

import numpy as np

from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Indices, Mesh


class MeshIndex:
    def __init__(self, mesh: Mesh) -> None:
        import igl

        self.mesh, self._tree = mesh, igl.AABB()
        self._tree.init(mesh.vertices, mesh.faces)

    def _query(self, points: Floats) -> tuple[Floats, Indices, Floats]:
        return self._tree.squared_distance(self.mesh.vertices, self.mesh.faces, np.ascontiguousarray(points, float))

    def closest(self, points: Floats) -> Cloud:
        """The surface's nearest point to each of [points, 3], with its normal."""
        _, faces, nearest = self._query(points)
        return Cloud(nearest, self.mesh.face_normals[faces])

    def distances(self, points: Floats) -> Floats:
        return np.sqrt(self._query(points)[0])

    def cast(self, origins: Floats, directions: Floats, reach: float = np.inf) -> tuple[Indices, Floats]:
        """The first face that each ray meets within `reach` and how far away it is; -1 and infinity for a miss."""
        if len(origins) == 0:
            return np.empty(0, np.int64), np.empty(0)
        rays = (np.ascontiguousarray(part) for part in np.broadcast_arrays(origins, directions))
        faces, distances, _ = self._tree.intersect_ray_first(self.mesh.vertices, self.mesh.faces, *rays, reach)
        hit = (faces >= 0) & (distances <= reach)
        return np.where(hit, faces, -1), np.where(hit, distances, np.inf)
