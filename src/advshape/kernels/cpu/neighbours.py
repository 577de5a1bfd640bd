"""Exact nearest neighbours. Points are binned along their longest axis, and a query searches outward from its bin."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import helper, kernel
from advshape.kernels.cpu.lanes import WIDTH, fma, greater_bits, load, lowest_bit, splat

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
_BINS = 1024


@helper
def _longest_axis(points: Floats) -> tuple[int, float, float]:
    """The axis, and its low end and extent as a sample of the points gives them."""
    axis, start, extent = 0, 0.0, 1e-30
    for candidate in range(3):
        low, high = np.inf, -np.inf
        for point in range(0, len(points), len(points) // 128 + 1):
            low, high = min(low, points[point, candidate]), max(high, points[point, candidate])
        if high - low > extent:
            axis, start, extent = candidate, low, high - low
    return axis, start, extent


@helper
def _bin(value: float, low: float, extent: float) -> int:
    return min(max(int((value - low) * (_BINS / extent)), 0), _BINS - 1)


@helper
def _search_block(rows: Floats, block: int, queries: Floats, query: int, best: Floats, found: Indices) -> None:
    """Merge one block of points into the sorted lists `best` and `found[query]`."""
    start, last = block * WIDTH, len(best) - 1
    x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
    dx, dy, dz = load(rows, 0, start) - splat(x), load(rows, 1, start) - splat(y), load(rows, 2, start) - splat(z)
    distances = fma(dz, dz, fma(dy, dy, dx * dx))
    closer = greater_bits(splat(best[last]), distances)
    while closer:
        point = start + lowest_bit(closer)
        distance = (rows[0, point] - x) ** 2 + (rows[1, point] - y) ** 2 + (rows[2, point] - z) ** 2
        slot = last
        while slot > 0 and best[slot - 1] > distance:
            best[slot], found[query, slot] = best[slot - 1], found[query, slot - 1]
            slot -= 1
        best[slot], found[query, slot] = distance, point
        closer &= (closer - np.uint64(1)) & greater_bits(splat(best[last]), distances)


@kernel
def nearest(queries: Floats, points: Floats, found: Indices) -> None:
    """Fill each row of `found` with the indices of the points nearest to that query, the nearest first."""
    axis, low, extent = _longest_axis(points)
    blocks = -(-len(points) // WIDTH)
    starts, order = np.zeros(_BINS + 1, np.int64), np.zeros(blocks * WIDTH, np.int64)
    rows = np.full((3, blocks * WIDTH), np.inf, np.float32)
    for point in range(len(points)):
        starts[_bin(points[point, axis], low, extent)] += 1
    for bin_ in range(_BINS):
        starts[bin_ + 1] += starts[bin_]
    for point in range(len(points)):
        bin_ = _bin(points[point, axis], low, extent)
        starts[bin_] -= 1
        slot = starts[bin_]
        order[slot], rows[0, slot], rows[1, slot], rows[2, slot] = (
            point,
            points[point, 0],
            points[point, 1],
            points[point, 2],
        )

    # No point in a block or after it lies below its floor, and none in it or before it above its ceiling.
    floors, ceilings, floor, ceiling = np.empty(blocks), np.empty(blocks), np.inf, -np.inf
    for slot in range(len(points)):
        back = len(points) - 1 - slot
        ceiling, floor = max(ceiling, rows[axis, slot]), min(floor, rows[axis, back])
        ceilings[slot // WIDTH], floors[back // WIDTH] = ceiling, floor

    best, last = np.empty(found.shape[1], np.float32), found.shape[1] - 1
    for query in range(len(queries)):
        place = queries[query, axis]
        for slot in range(len(best)):
            best[slot], found[query, slot] = np.inf, 0
        above = min(starts[_bin(place, low, extent)] // WIDTH, blocks - 1)
        below, searching = above - 1, True
        while searching:
            searching = False
            if above < blocks and max(floors[above] - place, 0.0) ** 2 < best[last]:
                _search_block(rows, above, queries, query, best, found)
                above, searching = above + 1, True
            if below >= 0 and max(place - ceilings[below], 0.0) ** 2 < best[last]:
                _search_block(rows, below, queries, query, best, found)
                below, searching = below - 1, True
        for slot in range(len(best)):
            found[query, slot] = order[found[query, slot]]
