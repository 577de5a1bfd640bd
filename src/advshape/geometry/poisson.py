"""Screened Poisson reconstruction (Kazhdan and Hoppe, 2013), at MeshLab's default settings."""

import threading
from importlib.util import find_spec

import numpy as np

from advshape.errors import InputError
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Mesh
from advshape.geometry.topology import part_labels

_DEPTH, _POINT_WEIGHT = 8, 4.0
_MIN_PART_FACES = 1024
_one_at_a_time = threading.Lock()


def reconstruct(cloud: Cloud) -> Mesh:
    """The surface through oriented points, without its small parts."""
    if not (np.isfinite(cloud.points).all() and np.isfinite(cloud.normals).all()):
        raise InputError("a surface can't be reconstructed from points that are not finite.")
    with _one_at_a_time:
        mesh = _with_lagrange(cloud) if find_spec("lagrange") else _with_meshlab(cloud)
    if len(mesh.faces) == 0:
        raise InputError("Poisson reconstruction found no surface.")
    return without_small_parts(mesh.canonical())


def without_small_parts(mesh: Mesh) -> Mesh:
    labels = part_labels(mesh)
    sizes = np.bincount(labels)
    return mesh.select(sizes[labels] >= min(_MIN_PART_FACES, sizes.max()))


def _with_lagrange(cloud: Cloud) -> Mesh:
    import lagrange

    points, normals = (np.array(part, np.float64, order="C") for part in (cloud.points, cloud.normals))
    surface = lagrange.poisson.mesh_from_oriented_points(
        points, normals, octree_depth=_DEPTH, interpolation_weight=_POINT_WEIGHT, use_dirichlet_boundary=True
    )
    return Mesh(np.array(surface.vertices), np.array(surface.facets, np.int64))


def _with_meshlab(cloud: Cloud) -> Mesh:
    """For Linux on Arm, which Lagrange has no wheel for."""
    if not find_spec("pymeshlab"):
        raise InputError("Poisson reconstruction needs adobe-lagrange or, where that has no wheel, pymeshlab.")
    import pymeshlab

    meshes = pymeshlab.MeshSet()
    meshes.add_mesh(pymeshlab.Mesh(vertex_matrix=cloud.points, v_normals_matrix=cloud.normals))
    meshes.generate_surface_reconstruction_screened_poisson(depth=_DEPTH, pointweight=_POINT_WEIGHT, threads=1)
    return Mesh(meshes.current_mesh().vertex_matrix(), meshes.current_mesh().face_matrix())
