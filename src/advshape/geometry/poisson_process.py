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


def _with_open3d(points: np.ndarray, normals: np.ndarray) -> Arrays:
    """For Linux on Arm, which Lagrange has no wheel for. Its point weight is fixed, at 2."""
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    cloud.normals = open3d.utility.Vector3dVector(normals)
    surface, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, _DEPTH, scale=1.25, n_threads=1)
    return np.array(surface.vertices), np.array(surface.triangles)


if __name__ == "__main__":
    solve = _with_lagrange if find_spec("lagrange") else _with_open3d
    vertices, faces = solve(*np.load(sys.argv[1]))
    np.savez(sys.argv[2], vertices=vertices, faces=faces)
