"""How far a cloud's points scatter about its surface."""

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.mesh import Floats

_SAMPLE = 2048
"""Few enough that a patch is wider than the noise is deep."""


def surface_noise(points: Floats) -> float:
    """The standard deviation off the surface, from the flattest patches: others may hold both sides of a plate."""
    points = np.random.default_rng(0).permutation(points)[:_SAMPLE]
    patches = points[KDTree(points).query(points, 5)[1]]
    patches -= patches.mean(1, keepdims=True)
    residuals = np.linalg.svd(patches, compute_uv=False)[:, 2]
    # Five points leave a plane two degrees of freedom, and 3% of that chi distribution lies below a quarter.
    return float(np.quantile(residuals, 0.03) / 0.25)
