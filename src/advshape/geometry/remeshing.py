"""Changing a solid's triangles, or joining solids, without opening the surface."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from advshape.geometry.edge_edits import collapse_edges, flip_edges
from advshape.geometry.mesh import Floats, Mesh, bounds

EDGE = 0.024
"""For a solid of radius 1: short enough that its surface stays smooth when it is deformed."""


def _to_manifold(mesh: Mesh) -> Any:
    import manifold3d

    return manifold3d.Manifold(manifold3d.Mesh64(mesh.vertices, mesh.faces.astype(np.uint64)))


def _to_mesh(solid: Any) -> Mesh:
    arrays = solid.to_mesh64()
    return Mesh(np.array(arrays.vert_properties), np.array(arrays.tri_verts, np.int64))


def refined(mesh: Mesh, edge: float) -> Mesh:
    """The same surface, with longer edges split into pieces of about `edge`."""
    return _to_mesh(_to_manifold(mesh).refine_to_length(edge))


def evened(mesh: Mesh, edge: float, tolerance: float) -> Mesh:
    """A watertight mesh with its small and thin triangles merged into well-shaped ones about `edge` wide.

    Slivers would turn into creases when the surface is bent. Library decimators make more of them.
    """
    import igl

    points, tails, quadrics = mesh.vertices.copy(), mesh.faces.flatten(), _quadrics(mesh)
    neighbours, corners = igl.triangle_triangle_adjacency(mesh.faces)
    twins = (3 * neighbours + corners).astype(np.int64).ravel()
    for share in (0.15, 0.3, 0.45, 0.6, 0.8, 0.8):
        collapse_edges(points, tails, twins, quadrics, share * edge, 1.5 * edge, tolerance)
        flip_edges(points, tails, twins, tolerance)
    return Mesh(points, tails.reshape(-1, 3)).select(tails[::3] >= 0)


def _quadrics(mesh: Mesh) -> Floats:
    """[vertices, 4, 4]: the area-weighted sum of p pᵀ over the planes p of each vertex's faces."""
    planes = np.column_stack([mesh.face_normals, -np.einsum("ij,ij->i", mesh.face_normals, mesh.face_centres)])
    incidence = csc_array((mesh.face_areas.repeat(3), mesh.faces.ravel(), 3 * np.arange(len(mesh.faces) + 1)))
    return (incidence @ (planes[:, :, None] * planes[:, None]).reshape(-1, 16)).reshape(-1, 4, 4)


def clustered(mesh: Mesh, cell: float) -> Mesh:
    """A soup with the vertices in each cell merged. What is thinner than a cell stays as wires: faces without area."""
    places = ((mesh.vertices - bounds(mesh.vertices)[0]) / cell).astype(np.int64)
    clusters = np.unique(places @ [1 << 40, 1 << 20, 1], return_inverse=True)[1]
    sizes = np.bincount(clusters)
    vertices = np.stack([np.bincount(clusters, axis) / sizes for axis in mesh.vertices.T], 1)
    faces = np.sort(clusters[mesh.faces])
    is_triangle = (faces[:, 0] != faces[:, 1]) & (faces[:, 1] != faces[:, 2])
    triangles = faces[is_triangle]
    edges = triangles[:, [0, 0, 1]] * len(vertices) + triangles[:, [1, 2, 2]]
    collapsed = faces[~is_triangle & (faces[:, 0] != faces[:, 2])]
    starts, ends = np.divmod(np.setdiff1d(collapsed[:, 0] * len(vertices) + collapsed[:, 2], edges), len(vertices))
    return Mesh(vertices, np.concatenate([triangles, np.stack([starts, ends, ends], 1)]))


def with_cylinder(mesh: Mesh, base: Floats, radius: float, height: float) -> Mesh:
    """The union with an upright cylinder whose lower face is centred on `base`."""
    import manifold3d

    cylinder = manifold3d.Manifold.cylinder(height, radius, radius, 16).refine_to_length(radius / 2)
    return _to_mesh(_to_manifold(mesh) + cylinder.translate(tuple(base)))
