"""Closest points and rays against a mesh."""

from functools import cached_property
from typing import Any

import numpy as np

from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Indices, Mesh
from advshape.geometry.rays import Tree, first_hits, tree_of


class MeshIndex:
    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh

    @cached_property
    def _for_points(self) -> Any:
        import igl

        tree = igl.AABB()
        tree.init(self.mesh.vertices, self.mesh.faces)
        return tree

    @cached_property
    def _for_rays(self) -> Tree:
        return tree_of(self.mesh)

    def _query(self, points: Floats) -> tuple[Floats, Indices, Floats]:
        points = np.ascontiguousarray(points, float)
        return self._for_points.squared_distance(self.mesh.vertices, self.mesh.faces, points)

    def closest(self, points: Floats) -> Cloud:
        """The surface's nearest point to each of [points, 3], with its normal."""
        _, faces, nearest = self._query(points)
        return Cloud(nearest, self.mesh.face_normals[faces])

    def distances(self, points: Floats) -> Floats:
        return np.sqrt(self._query(points)[0])

    def cast(self, origins: Floats, directions: Floats, reach: float = np.inf) -> tuple[Indices, Floats]:
        """The first face that each ray meets within `reach` and how far away it is; -1 and infinity for a miss."""
        origins, directions = (np.array(part, float, order="C") for part in np.broadcast_arrays(origins, directions))
        faces, distances = np.full(len(origins), -1), np.full(len(origins), np.inf)
        first_hits(self._for_rays, origins, directions, float(reach), faces, distances)
        return faces, distances
