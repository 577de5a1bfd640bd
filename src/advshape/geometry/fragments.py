"""Dropping the stray bits that a scanner picks up around an object."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from advshape.geometry.mesh import Floats, lengths

_NEIGHBOURS = 12


def main_body(points: Floats) -> NDArray[np.bool_]:
    """Which points belong to the largest cluster, or to a cluster that a small gap in the scan parts from it."""
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS + 1)
    spacing = np.median(distances[:, -1])
    rows, columns = np.nonzero(distances < 2 * spacing)
    links = coo_array((np.ones(len(rows)), (rows, neighbours[rows, columns])), shape=(len(points),) * 2)
    clusters = connected_components(links, directed=False)[1]
    sizes = np.bincount(clusters)
    body = clusters == sizes.argmax()
    size = np.quantile(lengths(points[body] - points[body].mean(0)), 0.9)
    gaps = np.full(len(sizes), np.inf)
    np.minimum.at(gaps, clusters, KDTree(points[body]).query(points, distance_upper_bound=0.2 * size)[0])
    return ((gaps < 0.03 * size) | (np.isfinite(gaps) & (sizes > 0.02 * len(points))))[clusters]
