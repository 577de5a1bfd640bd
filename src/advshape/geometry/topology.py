"""How a mesh's faces join, and whether they bound a solid."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from advshape.geometry.mesh import Indices, Mesh


def adjacency(mesh: Mesh) -> csr_array:
    """[vertices, vertices], non-zero along each directed edge."""
    edges = mesh.faces.ravel(), np.roll(mesh.faces, -1, 1).ravel()
    return coo_array((np.ones(mesh.faces.size), edges), shape=(len(mesh.vertices),) * 2).tocsr()


def part_labels(mesh: Mesh) -> Indices:
    """For each face, the number of its connected part."""
    return connected_components(adjacency(mesh), directed=False)[1][mesh.faces[:, 0]]


def part_count(mesh: Mesh) -> int:
    return len(np.unique(part_labels(mesh)))


def is_watertight(mesh: Mesh) -> bool:
    """Every edge is used once in each direction, and the faces around each vertex form one fan."""
    import igl

    edges = adjacency(mesh)
    return bool(
        edges.nnz == mesh.faces.size > 0 and (edges != edges.T).nnz == 0 and igl.is_vertex_manifold(mesh.faces).all()
    )


def crossings(mesh: Mesh) -> Indices:
    """[pairs, 2] faces that pass through each other."""
    import igl.predicates

    return igl.predicates.find_self_intersections(mesh.vertices, mesh.faces)[1].reshape(-1, 2)


def is_solid(mesh: Mesh) -> bool:
    return is_watertight(mesh) and mesh.volume > 0 and part_count(mesh) == 1 and len(crossings(mesh)) == 0
