"""Screened Poisson reconstruction (Kazhdan and Hoppe, 2013), at MeshLab's default settings."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from advshape.errors import InputError
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Mesh
from advshape.geometry.topology import part_labels

_SOLVER = Path(__file__).with_name("poisson_process.py")
_MIN_PART_FACES = 1024


def reconstruct(cloud: Cloud) -> Mesh:
    """The surface through oriented points, without its small parts."""
    if not (np.isfinite(cloud.points).all() and np.isfinite(cloud.normals).all()):
        raise InputError("a surface can't be reconstructed from points that are not finite.")
    with TemporaryDirectory() as folder:
        given, made = Path(folder, "cloud.npy"), Path(folder, "mesh.npz")
        np.save(given, np.array([cloud.points, cloud.normals], np.float64))
        # -P keeps this folder's module names, such as `mesh`, off the child's import path.
        run = subprocess.run([sys.executable, "-P", _SOLVER, given, made], capture_output=True, text=True)
        if run.returncode:
            raise InputError(f"Poisson reconstruction failed: {run.stderr.strip()[-200:] or run.returncode}")
        with np.load(made) as arrays:
            mesh = Mesh(arrays["vertices"], arrays["faces"])
    if len(mesh.faces) == 0:
        raise InputError("Poisson reconstruction found no surface.")
    return without_small_parts(mesh.canonical())


def without_small_parts(mesh: Mesh) -> Mesh:
    labels = part_labels(mesh)
    sizes = np.bincount(labels)
    return mesh.select(sizes[labels] >= min(_MIN_PART_FACES, sizes.max()))
