"""Farthest-point sampling and ball query."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import kernel, spliced
from advshape.kernels.cpu.lanes import fma, greater_bits, largest, load, lowest_bit, splat, store, where_greater
from advshape.kernels.cpu.matrices import BLOCK, zeros
from advshape.kernels.cpu.vector_ir import WIDTH

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


@spliced
def _by_coordinate(xyz: Floats, spare_rows: int) -> Floats:
    """[points, 3] as rows of x, y and z, padded with zeros to whole blocks."""
    rows = zeros(np.float32, 3 + spare_rows, -(-len(xyz) // BLOCK) * BLOCK)
    for point in range(len(xyz)):
        for axis in range(3):
            rows[axis, point] = xyz[point, axis]
    return rows


@kernel
def add_to_rows(values: Floats, rows: Indices, out: Floats) -> None:
    """out[rows] += values, also where rows repeat."""
    for item in range(len(values)):
        for axis in range(3):
            out[rows[item], axis] += values[item, axis]


@kernel
def farthest_points(xyz: Floats, chosen: Indices) -> None:
    """Fill `chosen`, which holds the starting point in its first place. Ties go to the lowest index."""
    rows = _by_coordinate(xyz, 2)
    nearest, starts = 3, 4
    for point in range(len(xyz)):
        rows[nearest, point] = np.inf
    latest = chosen[0]
    for slot in range(len(chosen)):
        chosen[slot] = latest
        x, y, z = splat(xyz[latest, 0]), splat(xyz[latest, 1]), splat(xyz[latest, 2])
        best, best_start = splat(0), splat(0)
        for start in range(0, rows.shape[1], WIDTH):
            dx, dy, dz = load(rows, 0, start) - x, load(rows, 1, start) - y, load(rows, 2, start) - z
            new, old = dx * dx + dy * dy + dz * dz, load(rows, nearest, start)
            distance = where_greater(old, new, new, old)
            store(rows, nearest, start, distance)
            best_start = where_greater(distance, best, splat(start), best_start)
            best = where_greater(distance, best, distance, best)
        store(rows, starts, 0, best_start)
        winners = ~greater_bits(splat(largest(best)), best) & greater_bits(splat(1), splat(0))
        latest = len(xyz) - 1
        while winners:
            lane = lowest_bit(winners)
            latest = min(latest, int(rows[starts, lane]) + lane)
            winners &= winners - np.uint64(1)


@kernel
def ball_query(xyz: Floats, centres: Floats, radius: float, members: Indices, counts: Indices) -> None:
    """Fill each row of `members` with the first points inside its ball, and the rest of it with the first."""
    rows = _by_coordinate(xyz, 1)
    for point in range(rows.shape[1]):
        x, y, z = rows[0, point], rows[1, point], rows[2, point]
        rows[3, point] = x * x + y * y + z * z if point < len(xyz) else np.inf
    limit, size = splat(np.nextafter(np.float32(radius * radius), np.float32(np.inf))), members.shape[1]
    for group in range(len(centres)):
        x, y, z = centres[group, 0], centres[group, 1], centres[group, 2]
        count = members[group, 0] = 0
        for start in range(0, rows.shape[1], BLOCK):
            inside = np.uint64(0)
            for offset in range(0, BLOCK, WIDTH):
                # |a|² + |b|² - 2ab, as in the plain version, so that both round alike at the ball's edge.
                at = start + offset
                dot = fma(splat(z), load(rows, 2, at), fma(splat(y), load(rows, 1, at), splat(x) * load(rows, 0, at)))
                squared = splat(x * x + y * y + z * z) + load(rows, 3, at) - (dot + dot)
                inside |= greater_bits(limit, squared) << np.uint64(offset)
            while inside and count < size:
                members[group, count] = start + lowest_bit(inside)
                inside &= inside - np.uint64(1)
                count += 1
            if count == size:
                break
        counts[group] = max(count, 1)
        for slot in range(count, size):
            members[group, slot] = members[group, 0]
