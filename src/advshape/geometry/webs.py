"""Cuts away the webs that an alpha complex spins across corners, between shelves and between leaves.

A web is told from true surface by the points around it: few lie in its plane, and some lie on either side.
Webs go by collapses, as in Edelsbrunner's wrap complex, so a wall with room on both sides stays whole.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from advshape.compiled import inlined, kernel
from advshape.geometry.mesh import Floats, Indices, Mesh, lengths
from advshape.geometry.queries import MeshIndex
from advshape.geometry.skin import Triangulation

_NEIGHBOURS = 40
_IN_PLANE, _OFF_PLANE = 0.05, 0.2
"""Heights above a triangle's plane, in spacings."""
_FULL_SUPPORT = 0.3
"""With this share of its neighbours in its plane, a triangle is surface. A thin plate's other side takes half."""
_FULLY_CONCAVE = 0.1
"""With this share on each side of it, a triangle's concavity is 1."""
_PLATE, _FULL_RELIEF = 0.4, 0.15
"""Where few neighbours lie further off than a plate is thick, cutting would only pit that plate."""
_CONVEX_PENALTY, _CONCAVE_PENALTY = 2.0, 4.0
"""A triangle without support counts as wider by so many times its width."""
_POCKET = 1.5
"""A space this much wider than a triangle lies behind a wall, and not under a web."""
_CORNER = 0.9
"""From this concavity on, a triangle spans a corner."""
_COVERED = 0.25
"""A point this many spacings under the skin is covered by it."""
_COVERED_REACH, _CORNER_REACH = 1.3, 0.7
"""How many spacings from a covered point, and from a corner, the skin may be cut."""


def without_webs(delaunay: Triangulation) -> Mesh:
    """The alpha complex less its webs. Where those held a thin part, wires (triangles without area) hold it."""
    triangles = delaunay.triangles
    narrow = delaunay.is_narrow
    doubt, concavity = np.zeros((2, len(narrow)))
    skin = Mesh(triangles.vertices, triangles.faces[narrow])
    doubt[narrow], concavity[narrow] = _evidence(skin, delaunay.spacings[narrow])
    allowed = delaunay.spacings / (1 + doubt * np.interp(concavity, [0, 1], [_CONVEX_PENALTY, _CONCAVE_PENALTY]))

    ball_radii, passages = delaunay.empty_balls()
    excess = np.where(narrow, passages / allowed, np.inf)
    widest_first = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 1)]
    kept = narrow.copy()
    _open_pockets(widest_first, delaunay.sides, _POCKET * passages, ball_radii, kept)
    kept |= _needless_cuts(delaunay, narrow & ~kept, concavity)

    faces = _peeled(triangles.faces[kept], (delaunay.circumradii > allowed)[kept])
    soup = Mesh(triangles.vertices, np.concatenate([faces, _spanning_wires(skin)]))
    return soup.select(np.arange(len(soup.faces)))


def _evidence(skin: Mesh, spacings: Floats) -> tuple[Floats, Floats]:
    """From 0 to 1 for each triangle: how doubtful it is as surface, and how clearly it spans a corner."""
    points = skin.vertices
    count = min(_NEIGHBOURS, len(points))
    patches = points[KDTree(points).query(points, count)[1]].astype(np.float32)
    # A triangle borrows the neighbours of its most central corner: there are far fewer points than triangles.
    central = lengths(points[skin.faces] - skin.face_centres[:, None]).argmin(1)
    corners = skin.faces[np.arange(len(central)), central]
    normals = (skin.face_normals / spacings[:, None]).astype(np.float32)
    heights = ((patches - patches[:, :1])[corners] @ normals[..., None])[..., 0]
    # Its own three corners are no evidence.
    support = ((np.abs(heights) < _IN_PLANE).sum(1) - 3) / (count - 3)
    concavity = np.minimum((heights > _OFF_PLANE).mean(1), (heights < -_OFF_PLANE).mean(1))
    relief = (np.abs(heights) > _PLATE).mean(1)
    doubt = np.interp(support, [0, _FULL_SUPPORT], [1, 0]) * np.minimum(relief / _FULL_RELIEF, 1)
    return doubt, np.minimum(concavity / _FULLY_CONCAVE, 1)


def _needless_cuts(delaunay: Triangulation, is_cut: NDArray[np.bool_], concavity: Floats) -> NDArray[np.bool_]:
    """The cuts that are near neither a corner nor a covered point. They would hollow out boards and legs."""
    triangles = delaunay.triangles
    narrow = delaunay.is_narrow
    openings = delaunay.sides[~narrow]
    count = delaunay.sides.max() + 1
    spaces = connected_components(coo_array((np.ones(len(openings)), openings.T), (count, count)), directed=False)[1]
    is_outermost = narrow & (spaces[delaunay.sides] == spaces[-1]).any(1)
    depths = MeshIndex(triangles.select(is_outermost)).distances(triangles.vertices)
    covered = triangles.vertices[depths > _COVERED * np.median(delaunay.spacings)]
    corners = triangles.face_centres[is_cut & is_outermost & (concavity > _CORNER)]
    is_needless = is_cut.copy()
    for reasons, reach in ((covered, _COVERED_REACH), (corners, _CORNER_REACH)):
        away = KDTree(reasons).query(triangles.face_centres[is_needless])[0]
        is_needless[is_needless] = away > reach * delaunay.spacings[is_needless]
    return is_needless


@inlined
def _root(parents: Indices, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _open_pockets(order: Indices, sides: Indices, limits: Floats, widths: Floats, kept: NDArray[np.bool_]) -> None:
    """Join the spaces on the two sides of each triangle, and remove it, unless both are wider than its limit.

    `widths` starts as the radius of each tetrahedron's ball, and becomes that of the largest ball in each space.
    """
    parents = np.arange(len(widths))
    for face in order:
        one, other = _root(parents, sides[face, 0]), _root(parents, sides[face, 1])
        if not kept[face] or min(widths[one], widths[other]) < limits[face]:
            kept[face] = False
            parents[one] = other
            widths[other] = max(widths[one], widths[other])


def _edges(faces: Indices) -> tuple[Indices, Indices]:
    """The [edges, 2] of faces whose corners are in ascending order, and the [faces, 3] numbers of each one's own."""
    keys, numbers = np.unique(faces[:, [0, 0, 1]] << 32 | faces[:, [1, 2, 2]], return_inverse=True)
    return np.stack(np.divmod(keys, 1 << 32), 1), numbers.reshape(-1, 3)


def _peeled(faces: Indices, is_web: NDArray[np.bool_]) -> Indices:
    """Without the webs that hang by a free edge, or come to once their neighbours are gone."""
    edges, sides = _edges(faces)
    uses = np.bincount(sides.ravel(), minlength=len(edges))
    kept = np.ones(len(faces), bool)
    webs = np.flatnonzero(is_web)
    while (is_loose := (uses[sides[webs]] == 1).any(1)).any():
        kept[webs[is_loose]] = False
        np.subtract.at(uses, sides[webs[is_loose]], 1)
        webs = webs[~is_loose]
    return faces[kept]


def _spanning_wires(skin: Mesh) -> Indices:
    """The shortest of its edges that keep its corners joined."""
    points = skin.vertices
    starts, ends = _edges(skin.faces)[0].T.astype(np.int32)
    graph = coo_array((lengths(points[starts] - points[ends]), (starts, ends)), shape=(len(points),) * 2)
    tree = minimum_spanning_tree(graph).tocoo()
    return np.stack([tree.row, tree.col, tree.col], 1)
