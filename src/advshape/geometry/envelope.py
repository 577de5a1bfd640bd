"""The outer envelope of a triangle soup: one closed surface, with inner faces and narrow cracks gone."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from advshape.geometry.contour import contour
from advshape.geometry.distance_field import Field, carve, lower_to_triangles
from advshape.geometry.frame import Frame
from advshape.geometry.hollows import hidden_hollows
from advshape.geometry.mesh import Floats, Mesh
from advshape.geometry.print_checks import wall_thickness
from advshape.geometry.rooms import drains, furnished_rooms
from advshape.geometry.topology import part_labels

# In grid cells.
_PROBE = 2.3
"""The radius of the ball that is rolled over the soup; what it can't reach is inside."""
_REACH = _PROBE + 1.1
_THINNEST = 0.9
"""Half the thinnest wall that the grid can hold without holes."""
_MARGIN = 13
_SURELY_INSIDE = 0.25
_BLOCK = 2
"""No less than the depth to which films are sought."""

_PATCH_ROUNDS = 4
_MAX_NODES = 8e6
_STRAY_SHARE = 0.005
"""A loose part with less than this share of the largest one's area is dropped. Larger ones are joined on."""


def cell_size(soup: Mesh, wall: float, finest: float) -> float:
    return max(finest, wall / 3.2, float(np.prod(np.ptp(soup.vertices, axis=0)) / _MAX_NODES) ** (1 / 3))


def envelope(soup: Mesh, wall: float, cell: float, keep_rooms: bool = False) -> Mesh:
    """Follows the soup where it encloses a volume, and thickens sheets and wires to about `wall`.

    With `keep_rooms`, an enclosed space stays hollow if filling it would bury many of the soup's vertices.
    """
    to_grid = _to_grid(soup, cell)
    soup, half_wall = to_grid.mesh(soup), max(wall / cell / 2, _THINNEST)
    field = _thickened(_signed_distance(soup, keep_rooms), half_wall)
    for _ in range(_PATCH_ROUNDS):
        parts = _large_parts(contour(field))
        rods = np.concatenate([_struts(parts), _membranes(parts[0], field, 0.5 * wall / cell)])
        if len(rods) == 0:
            break
        field = np.minimum(field, _distance(_wires(rods), field.shape) - (half_wall + 0.4))
    return to_grid.inverse().mesh(parts[0])


def outer_surface(soup: Mesh, cell: float) -> Mesh:
    """The envelope as it first comes, in several parts and with its pinholes: enough to draw points from."""
    to_grid = _to_grid(soup, cell)
    return to_grid.inverse().mesh(contour(_thickened(_signed_distance(to_grid.mesh(soup)), _THINNEST)))


def _to_grid(soup: Mesh, cell: float) -> Frame:
    # The odd offset keeps axis-aligned faces off the nodes.
    return Frame(soup.vertices.min(0) - (_MARGIN + 0.37) * cell, 1 / cell)


def _wires(segments: Floats) -> Mesh:
    return Mesh(segments.reshape(-1, 3), np.arange(2 * len(segments)).reshape(-1, 2)[:, [0, 1, 1]])


def _distance(soup: Mesh, shape: tuple[int, ...]) -> Field:
    squared = np.full(shape, _REACH**2, np.float32)
    lower_to_triangles(soup.vertices, soup.faces, _REACH, squared)
    return np.sqrt(squared, out=squared)


def _joined_to_corner(free: NDArray[np.bool_]) -> NDArray[np.bool_]:
    regions = ndimage.label(free)[0]
    return regions == regions[0, 0, 0]


def _signed_distance(soup: Mesh, keep_rooms: bool = False) -> Field:
    """Positive outside. Needs no normals: each place that the probe can reach vouches for an empty ball."""
    distance = _distance(soup, tuple(soup.vertices.max(0).astype(int) + _MARGIN + 1))
    spaces = ndimage.label(distance > _PROBE)[0]
    outside = spaces == spaces[0, 0, 0]
    signed = _carved(distance, outside, hidden_hollows(soup, distance, outside))
    if keep_rooms and (rooms := furnished_rooms(soup.vertices, signed, spaces, _PROBE)):
        distance = np.maximum(distance, _REACH - _distance(_wires(drains(spaces, rooms)), distance.shape))
        return _carved(distance, _joined_to_corner(distance > _PROBE))
    return signed


def _carved(distance: Field, outside: NDArray[np.bool_], hollows: NDArray[np.bool_] | None = None) -> Field:
    near = distance < _REACH - 0.01
    if hollows is not None:
        outside = _joined_to_corner(outside & ~hollows)
        near |= ndimage.maximum_filter(hollows, 3)
    signed = np.where(outside, distance, np.float32(-2))
    offsets = np.linalg.norm(np.indices((11, 11, 11), np.float32) - 5, axis=0)
    carve(distance, np.argwhere(outside & near), offsets, signed)
    return signed


def _thickened(signed: Field, half_wall: float) -> Field:
    """Move the surface outward by as much as the depth nearby falls short of `half_wall`."""
    shortfall = np.clip(half_wall + ndimage.minimum_filter(signed, 5), 0, half_wall) * (signed < _THINNEST)
    return signed - ndimage.uniform_filter(ndimage.maximum_filter(shortfall, 9), 3)


def _large_parts(mesh: Mesh) -> list[Mesh]:
    """Largest first, without strays and closed voids."""
    labels = part_labels(mesh)
    if labels.min() == labels.max():
        return [mesh]
    areas = np.bincount(labels, mesh.face_areas)
    large = [label for label in np.argsort(-areas) if areas[label] >= _STRAY_SHARE * areas.max()]
    return [part for part in (mesh.select(labels == label) for label in large) if part.volume > 0]


def _struts(parts: list[Mesh]) -> Floats:
    """[parts - 1, 2, 3] short segments that join all the parts."""
    joined, loose, struts = parts[0].vertices, [part.vertices[::4] for part in parts[1:]], []
    while loose:
        tree = KDTree(joined)
        gaps = [tree.query(points, eps=0.2) for points in loose]
        nearest = int(np.argmin([distances.min() for distances, _ in gaps]))
        (distances, partners), points = gaps[nearest], loose.pop(nearest)
        struts.append([points[distances.argmin()], joined[partners[distances.argmin()]]])
        joined = np.concatenate([joined, points])
    return np.reshape(struts, (-1, 2, 3))


def _membranes(solid: Mesh, field: Field, thinnest: float) -> Floats:
    """[spots, 2, 3] segments across the films that are left where the probe came close from both sides."""
    # Rays are dear, so they are cast only where the field says that the solid may end within that depth.
    behind = solid.face_centres - thinnest * solid.face_normals
    suspects = ndimage.map_coordinates(field, behind.T, order=1) > -_SURELY_INSIDE
    if thinnest == 0 or not suspects.any():
        return np.empty((0, 2, 3))
    blocks = (solid.face_centres / _BLOCK).astype(np.int64)
    is_near = np.zeros(blocks.max(0) + 1, bool)
    is_near[tuple(blocks[suspects].T)] = True
    patches = solid.select(ndimage.maximum_filter(is_near, 3)[tuple(blocks.T)])
    thickness = wall_thickness(patches, thinnest)
    thin = thickness < thinnest
    near = patches.face_centres[thin]
    return np.stack([near, near - patches.face_normals[thin] * thickness[thin, None]], 1)
