"""Exact nearest neighbours.

Points are sorted along a Z-curve, so that each vector of them is a compact block. A query searches
its own block, and then only those whose bounding boxes, kept at two levels, could hold something nearer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import helper, inlined, kernel
from advshape.kernels.cpu.lanes import (
    fma,
    greater_bits,
    largest,
    load,
    lowest_bit,
    maximum,
    smallest,
    splat,
    store,
    where_greater,
)
from advshape.kernels.cpu.matrices import zeros
from advshape.kernels.cpu.vector_ir import WIDTH

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
_SIDE = 16


@helper
def _bounds(points: Floats) -> tuple[float, float, float, float]:
    """The low corner and the cells for each unit of length, from a sample of the points."""
    x = y = z = np.inf
    for point in range(0, len(points), len(points) // 128 + 1):
        x, y, z = min(x, points[point, 0]), min(y, points[point, 1]), min(z, points[point, 2])
    extent = 1e-30
    for point in range(0, len(points), len(points) // 128 + 1):
        extent = max(extent, points[point, 0] - x, points[point, 1] - y, points[point, 2] - z)
    return x, y, z, _SIDE / extent


@inlined
def _cell(place: float, low: float, cells: float) -> np.int32:
    """Along one axis, with two zeros between its four bits."""
    cell = np.int32(min(max(np.float32(0), (place - np.float32(low)) * np.float32(cells)), np.float32(_SIDE - 1)))
    return cell & 1 | (cell & 2) << 2 | (cell & 4) << 4 | (cell & 8) << 6


@helper
def _keys(flat: Floats, bounds: tuple[float, float, float, float], keys: NDArray[np.uint32]) -> None:
    """Each point's place on the curve. The points come flattened, so that the loop vectorises."""
    x, y, z, cells = bounds
    for point in range(len(keys)):
        at = 3 * point
        keys[point] = (
            _cell(flat[at], x, cells) | _cell(flat[at + 1], y, cells) << 1 | _cell(flat[at + 2], z, cells) << 2
        )


@inlined
def _squared_length(x: Any, y: Any, z: Any) -> Any:
    return fma(z, z, fma(y, y, x * x))


@inlined
def _outside(boxes: Floats, axis: int, start: int, place: Any) -> Any:
    return maximum(maximum(load(boxes, axis, start) - place, place - load(boxes, 3 + axis, start)), splat(0))


@inlined
def _gaps(boxes: Floats, start: int, x: Any, y: Any, z: Any) -> Any:
    return _squared_length(_outside(boxes, 0, start, x), _outside(boxes, 1, start, y), _outside(boxes, 2, start, z))


@kernel
def _boxes(lows: Floats, highs: Floats) -> Floats:
    """[6, ...] low and high corners around each vector of the three rows. Infinity pads them."""
    count = lows.shape[1] // WIDTH
    boxes = np.full((6, -(-count // WIDTH) * WIDTH), np.inf, np.float32)
    for box in range(count):
        for axis in range(3):
            boxes[axis, box] = smallest(load(lows, axis, box * WIDTH))
            boxes[3 + axis, box] = largest(load(highs, axis, box * WIDTH))
    return boxes


@inlined
def _search_block(rows: Floats, block: int, x: Any, y: Any, z: Any, best: Floats, found: Indices) -> None:
    """Merge one block into the sorted lists `best` and `found`, taking its points nearest first."""
    start, last = block * WIDTH, len(best) - 1
    distances = _squared_length(load(rows, 0, start) - x, load(rows, 1, start) - y, load(rows, 2, start) - z)
    distances = where_greater(splat(np.inf), distances, distances, splat(np.inf))  # NaN would never be used up.
    while greater_bits(splat(best[last]), distances):
        distance = smallest(distances)
        tied = greater_bits(splat(np.inf), distances) & ~greater_bits(distances, splat(distance))
        distances = where_greater(distances, splat(distance), distances, splat(np.inf))
        while tied and distance < best[last]:
            slot = last
            while slot > 0 and best[slot - 1] > distance:
                best[slot], found[slot] = best[slot - 1], found[slot - 1]
                slot -= 1
            best[slot], found[slot] = distance, start + lowest_bit(tied)
            tied &= tied - np.uint64(1)


@kernel
def nearest(queries: Floats, points: Floats, found: Indices) -> None:
    """Fill each row of `found` with the indices of the points nearest to that query, the nearest first."""
    bounds, blocks = _bounds(points), -(-len(points) // WIDTH)
    keys, query_keys = np.empty(len(points), np.uint32), np.empty(len(queries), np.uint32)
    _keys(points.reshape(-1), bounds, keys)
    _keys(queries.reshape(-1), bounds, query_keys)
    starts, order = np.zeros(_SIDE**3 + 1, np.uint32), np.zeros(blocks * WIDTH, np.uint32)
    for key in keys:
        starts[key] += 1
    for cell in range(_SIDE**3):
        starts[cell + 1] += starts[cell]
    rows = zeros(np.float32, 3, blocks * WIDTH)
    for axis in range(3):
        store(rows, axis, rows.shape[1] - WIDTH, splat(np.inf))
    for point in range(len(points)):
        starts[keys[point]] -= 1
        place = starts[keys[point]]
        order[place] = point
        for axis in range(3):
            rows[axis, place] = points[point, axis]

    boxes = _boxes(rows, rows)
    regions = _boxes(boxes, boxes[3:])

    best, slots = np.empty(found.shape[1], np.float32), np.zeros(found.shape[1], np.int64)
    for query in range(len(queries)):
        x, y, z = splat(queries[query, 0]), splat(queries[query, 1]), splat(queries[query, 2])
        key = query_keys[query]
        home = int(min(np.int64(starts[key] + starts[key + 1]) // 2 // WIDTH, np.int64(blocks - 1)))
        for slot in range(len(best)):
            best[slot] = np.inf
        _search_block(rows, home, x, y, z, best, slots)
        for first in range(0, regions.shape[1], WIDTH):
            around = greater_bits(splat(best[len(best) - 1]), _gaps(regions, first, x, y, z))
            while around:
                start = (first + lowest_bit(around)) * WIDTH
                gaps = _gaps(boxes, start, x, y, z)
                near = greater_bits(splat(best[len(best) - 1]), gaps)
                while near:
                    if start + lowest_bit(near) != home:
                        _search_block(rows, start + lowest_bit(near), x, y, z, best, slots)
                    near &= (near - np.uint64(1)) & greater_bits(splat(best[len(best) - 1]), gaps)
                around &= around - np.uint64(1)
        for slot in range(len(best)):
            found[query, slot] = order[slots[slot]]
