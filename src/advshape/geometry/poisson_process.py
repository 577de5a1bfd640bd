"""A program: reads oriented points from one file, and writes their Screened Poisson surface to another.

The solver adds floats in whatever order its threads finish and has no setting for their number,
so it repeats itself only in a process of its own that starts on one core.
"""

import os
import sys
from importlib.util import find_spec

import numpy as np

_DEPTH, _POINT_WEIGHT = 8, 4.0
Arrays = tuple[np.ndarray, np.ndarray]


def _with_lagrange(points: np.ndarray, normals: np.ndarray) -> Arrays:
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    if cores:
        os.sched_setaffinity(0, [sorted(cores)[os.getpid() % len(cores)]])
    import lagrange

    surface = lagrange.poisson.mesh_from_oriented_points(
        points, normals, octree_depth=_DEPTH, interpolation_weight=_POINT_WEIGHT, use_dirichlet_boundary=True
    )
    return np.array(surface.vertices), np.array(surface.facets)


def with_meshlab(points: np.ndarray, normals: np.ndarray) -> Arrays:
    """For Linux on Arm, which Lagrange has no wheel for."""
    import pymeshlab

    meshes = pymeshlab.MeshSet()
    meshes.add_mesh(pymeshlab.Mesh(vertex_matrix=points, v_normals_matrix=normals))
    meshes.generate_surface_reconstruction_screened_poisson(depth=_DEPTH, pointweight=_POINT_WEIGHT, threads=1)
    return meshes.current_mesh().vertex_matrix(), meshes.current_mesh().face_matrix()


if __name__ == "__main__":
    solve = _with_lagrange if find_spec("lagrange") else with_meshlab
    vertices, faces = solve(*np.load(sys.argv[1]))
    np.savez(sys.argv[2], vertices=vertices, faces=faces)
