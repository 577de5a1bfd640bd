"""Rays against triangles, through a tree of boxes.

An attack needs a new tree every few steps. This one is split along a Z-curve, so building it costs one sort.
"""

from typing import NamedTuple

import numpy as np

from advshape.compiled import inlined, kernel
from advshape.geometry.mesh import Floats, Indices, Mesh
from advshape.geometry.vectors import Vector, cross, dot, minus, row
from advshape.kernels.z_curve import SPREAD

_LEAF, _DEEPEST = 4, 64
_OVERLAP = 1e-9
"""Triangles and boxes are this much larger, so that no ray slips between two of them."""


class Tree(NamedTuple):
    faces: Indices
    """The mesh's face numbers, along the curve."""
    corners: Floats
    """[3 × faces, 3], in that order."""
    nodes: Indices
    """[nodes, 3]: the first and the last face plus one, and the first of two children, or 0."""
    boxes: Floats
    """[2 × nodes, 3]: the low corner, then the high one."""


def tree_of(mesh: Mesh) -> Tree:
    cells = (mesh.face_centres - mesh.vertices.min(0)) * ((len(SPREAD) - 1) / mesh.longest_side)
    keys = SPREAD[cells.astype(np.int64)] @ [1, 2, 4]
    faces = keys.argsort()
    corners = mesh.vertices.take(mesh.faces.take(faces, 0).ravel(), 0)
    nodes, boxes = np.zeros((2 * len(faces), 3), np.int64), np.empty((2 * len(faces), 6))
    count = _split(keys[faces], nodes)
    _enclose(corners, nodes[:count], _OVERLAP * mesh.longest_side, boxes)
    return Tree(faces, corners, nodes[:count], boxes[:count].reshape(-1, 3))


@kernel
def _split(keys: Indices, nodes: Indices) -> int:
    """Halve each node where the highest bit that varies in it changes. Returns the number of nodes."""
    nodes[0, 1], node, count = len(keys), 0, 1
    while node < count:
        start, end = nodes[node, 0], nodes[node, 1]
        if end - start > _LEAF:
            varying, middle = keys[start] ^ keys[end - 1], (start + end) // 2
            if varying:
                middle = start + 1
                while keys[middle] ^ keys[start] < keys[middle] ^ keys[end - 1]:
                    middle += 1
            nodes[count, 0], nodes[count, 1], nodes[count + 1, 0], nodes[count + 1, 1] = start, middle, middle, end
            nodes[node, 2], count = count, count + 2
        node += 1
    return count


@kernel
def _enclose(corners: Floats, nodes: Indices, spare: float, boxes: Floats) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, 2]
        for axis in range(3):
            if child:
                low = min(boxes[child, axis], boxes[child + 1, axis])
                high = max(boxes[child, 3 + axis], boxes[child + 1, 3 + axis])
            else:
                low, high = np.inf, -np.inf
                for corner in range(3 * nodes[node, 0], 3 * nodes[node, 1]):
                    low, high = min(low, corners[corner, axis] - spare), max(high, corners[corner, axis] + spare)
            boxes[node, axis], boxes[node, 3 + axis] = low, high


@inlined
def _narrowed(near: float, far: float, a: float, b: float) -> tuple[float, float]:
    """The part of the span that lies between a and b. `min` and `max` would spend time on NaN."""
    low, high = a if a < b else b, a if a > b else b
    return near if near > low else low, far if far < high else high


@inlined
def _to_box(boxes: Floats, node: int, origin: Vector, inverse: Vector, reach: float) -> float:
    """How far along the ray the box begins; infinity for a miss."""
    low, high = minus(row(boxes, 2 * node), origin), minus(row(boxes, 2 * node + 1), origin)
    near, far = _narrowed(0.0, reach, low[0] * inverse[0], high[0] * inverse[0])
    near, far = _narrowed(near, far, low[1] * inverse[1], high[1] * inverse[1])
    near, far = _narrowed(near, far, low[2] * inverse[2], high[2] * inverse[2])
    return near if near <= far else np.inf


@inlined
def _to_triangle(corners: Floats, face: int, origin: Vector, way: Vector) -> float:
    """After Möller and Trumbore (1997); infinity for a miss."""
    a = row(corners, 3 * face)
    first, second, offset = minus(row(corners, 3 * face + 1), a), minus(row(corners, 3 * face + 2), a), minus(origin, a)
    p, q = cross(way, second), cross(offset, first)
    scale = 1 / dot(first, p)
    u, v, distance = dot(offset, p) * scale, dot(way, q) * scale, dot(second, q) * scale
    return distance if u >= -_OVERLAP and v >= -_OVERLAP and u + v <= 1 + _OVERLAP and distance > 0 else np.inf


@kernel
def first_hits(tree: Tree, origins: Floats, ways: Floats, reach: float, faces: Indices, distances: Floats) -> None:
    """Fill in the face and the distance of each ray that meets one within `reach`."""
    (numbers, corners, nodes, boxes), waiting = tree, np.empty(_DEEPEST, np.int64)
    for ray in range(len(origins)):
        origin, way, best, depth = row(origins, ray), row(ways, ray), reach, 1
        inverse, waiting[0] = (1 / (way[0] + 1e-300), 1 / (way[1] + 1e-300), 1 / (way[2] + 1e-300)), 0
        while depth:
            depth -= 1
            node = waiting[depth]
            child = nodes[node, 2]
            if child:
                a, b = _to_box(boxes, child, origin, inverse, best), _to_box(boxes, child + 1, origin, inverse, best)
                # The nearer child goes on top, since a hit in it may rule out all that lies in the other.
                waiting[depth] = child + (a < b)
                depth += (a < np.inf) & (b < np.inf)
                waiting[depth] = child + (a >= b)
                depth += (a < np.inf) | (b < np.inf)
                continue
            for face in range(nodes[node, 0], nodes[node, 1]):
                distance = _to_triangle(corners, face, origin, way)
                if distance < best:
                    faces[ray], distances[ray], best = numbers[face], distance, distance
