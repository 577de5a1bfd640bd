"""Carrying a scan from one variant of an object over to another."""

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Mesh, barycentric, lengths
from advshape.geometry.reference import Reference

_LARGEST_SHIFT, _NORMAL_WEIGHT = 0.5, 0.08
"""In radii. The weight keeps a thin wall that has moved from being matched with its own other side."""
_ROUNDS, _NODES, _NEIGHBOURS = 4, 4000, 12


def carried_over(scan: Floats, source: Reference, target: Reference) -> Cloud:
    """What a scan of `source` would be of `target`: point for point the same place, with the same error."""
    import igl

    _, faces, nearest = igl.point_mesh_squared_distance(scan, source.mesh.vertices, source.mesh.faces)
    feet = Cloud(nearest, source.mesh.face_normals[faces])
    if _share_faces(source.mesh, target.mesh):
        weights = barycentric(feet.points, _corners(source.mesh)[faces])
        places = Cloud(np.einsum("pc,pci->pi", weights, _corners(target.mesh)[faces]), target.mesh.face_normals[faces])
    else:
        places = target.index.closest(_warped(feet, target))
    errors = scan - feet.points
    heights = np.einsum("pi,pi->p", errors, feet.normals)[:, None]
    return Cloud(places.points + errors + heights * (places.normals - feet.normals), places.normals)


def _corners(mesh: Mesh) -> Floats:
    return mesh.vertices[mesh.faces]


def _share_faces(first: Mesh, second: Mesh) -> bool:
    """Whether one is the other with its vertices moved, as after a surface attack that needed no new foot."""
    if len(first.faces) != len(second.faces):
        return False
    return bool(lengths(_corners(first) - _corners(second)).max() < _LARGEST_SHIFT * first.radius)


def _warped(cloud: Cloud, target: Reference) -> Floats:
    """Non-rigid ICP. Neighbours move together, so points keep their spacing and don't pile up on edges."""
    weight = _NORMAL_WEIGHT * target.radius
    tree = KDTree(np.hstack([target.samples.points, weight * target.samples.normals]))
    nodes = cloud[:_NODES]
    neighbours = KDTree(np.hstack([nodes.points, weight * nodes.normals])).query(
        np.hstack([cloud.points, weight * cloud.normals]), _NEIGHBOURS, eps=0.5
    )[1]
    points = cloud.points
    for _ in range(_ROUNDS):
        nearest = tree.query(np.hstack([points[:_NODES], weight * nodes.normals]), eps=0.5)[1]
        points = points + (target.samples.points[nearest] - points[:_NODES])[neighbours].mean(1)
    return points
