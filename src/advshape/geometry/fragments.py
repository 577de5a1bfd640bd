"""The separate pieces of a scan."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from advshape.geometry.mesh import Floats, Indices

_NEIGHBOURS = 12


def pieces(points: Floats) -> Indices:
    """The number of each point's piece. A gap of a few times the points' spacing parts two pieces."""
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS + 1)
    spacing = np.median(distances[:, -1])
    rows, columns = np.nonzero(distances < 2 * spacing)
    links = coo_array((np.ones(len(rows)), (rows, neighbours[rows, columns])), shape=(len(points),) * 2)
    return connected_components(links, directed=False)[1]
