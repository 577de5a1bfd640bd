"""How a mesh's faces join, and whether they bound a solid."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from advshape.geometry.mesh import Indices, Mesh


def adjacency(mesh: Mesh, values: Indices | None = None) -> csr_array:
    """[vertices, vertices], with ones or the `values` along the directed edges."""
    edges = mesh.faces.ravel(), np.roll(mesh.faces, -1, 1).ravel()
    return coo_array(
        (np.ones(mesh.faces.size) if values is None else values, edges), shape=(len(mesh.vertices),) * 2
    ).tocsr()


def part_labels(mesh: Mesh) -> Indices:
    """For each face, the number of its connected part."""
    return connected_components(adjacency(mesh), directed=False)[1][mesh.faces[:, 0]]


def part_count(mesh: Mesh) -> int:
    return len(np.unique(part_labels(mesh)))


def is_watertight(mesh: Mesh) -> bool:
    """Every edge is used once in each direction, and the faces around each vertex form one fan."""
    corners = np.arange(mesh.faces.size)
    edges = adjacency(mesh, corners + 1)
    twins = edges.T.tocsr()
    is_paired = np.array_equal(edges.indptr, twins.indptr) and np.array_equal(edges.indices, twins.indices)
    if not (is_paired and edges.nnz == len(corners) > 0):
        return False
    # The edge that follows an edge's twin leaves the same vertex, one face further round.
    following = np.roll(corners.reshape(-1, 3), -1, 1).ravel()
    turns = coo_array((edges.data, (edges.data - 1, following[twins.data - 1])), shape=(len(corners),) * 2)
    fans, used = connected_components(turns, directed=False)[0], np.count_nonzero(np.diff(edges.indptr))
    return bool(fans == used == mesh.faces.max() + 1)


def crossings(mesh: Mesh) -> Indices:
    """[pairs, 2] faces that pass through each other."""
    import igl.predicates

    return igl.predicates.find_self_intersections(mesh.vertices, mesh.faces)[1].reshape(-1, 2)


def is_solid(mesh: Mesh) -> bool:
    return is_watertight(mesh) and mesh.volume > 0 and part_count(mesh) == 1 and len(crossings(mesh)) == 0
