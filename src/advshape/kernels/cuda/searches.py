"""Farthest-point sampling, ball query and nearest neighbours."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_QUERIES_PER_PROGRAM, _POINTS_PER_WARP = 16, 512


@triton.jit
def _points(cloud: tl.tensor, rows: tl.tensor, count: tl.tensor) -> tl.tuple:
    """Rows past the end are infinitely far away."""
    at, valid = cloud + 3 * rows, rows < count
    return tl.load(at, valid, float("inf")), tl.load(at + 1, valid, 0.0), tl.load(at + 2, valid, 0.0)


@triton.jit
def _squared_distances(points: tl.tuple, places: tl.tensor) -> tl.tensor:
    """Spelled out, so that a pair's distance is rounded alike wherever it is computed."""
    x, y, z = points[0] - tl.load(places), points[1] - tl.load(places + 1), points[2] - tl.load(places + 2)
    return tl.fma(x, x, tl.fma(y, y, z * z))


@triton.jit(do_not_specialize=["points", "count"])
def _farthest(xyz: tl.tensor, chosen: tl.tensor, points: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    """One program holds one whole cloud in its registers. `chosen` holds its starting point."""
    cloud, rows = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    xyz += cloud * points * 3
    held, nearest = _points(xyz, rows, points), tl.where(rows < points, float("inf"), -1.0)
    nearest = tl.minimum(nearest, _squared_distances(held, xyz + 3 * tl.load(chosen + cloud * count)))
    for slot in range(1, count):
        # The bit patterns have the same order, and a warp finds the largest integer in one instruction.
        bits = nearest.to(tl.int32, bitcast=True)
        latest = tl.min(tl.where(bits == tl.max(bits, 0), rows, points - 1), 0)
        tl.store(chosen + cloud * count + slot, latest)
        nearest = tl.minimum(nearest, _squared_distances(held, xyz + 3 * latest))


@triton.jit(do_not_specialize=["points", "groups", "size"])
def _ball(
    xyz: tl.tensor,
    centres: tl.tensor,
    members: tl.tensor,
    counts: tl.tensor,
    points: tl.tensor,
    groups: tl.tensor,
    limit: tl.tensor,
    size: tl.tensor,
    block: tl.constexpr,
) -> None:
    group, rows = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    x, y, z = _points(xyz + group // groups * points * 3, rows, points)
    a, b, c = tl.load(centres + 3 * group), tl.load(centres + 3 * group + 1), tl.load(centres + 3 * group + 2)
    # The plain version's form, so that all versions round alike at the ball's edge.
    distances = (a * a + b * b + c * c) + (x * x + y * y + z * z) - 2 * tl.fma(c, z, tl.fma(b, y, a * x))
    inside = (distances <= limit).to(tl.int32)
    slots, found = tl.cumsum(inside, 0) - 1, tl.sum(inside, 0)
    first = tl.min(tl.where(inside > 0, rows, points), 0) % points
    tl.store(members + group * size + slots, rows, (inside > 0) & (slots < size))
    tl.store(members + group * size + rows, first, (rows >= found) & (rows < size))
    tl.store(counts + group, tl.maximum(tl.minimum(found, size), 1))


@triton.jit(do_not_specialize=["points", "asked", "count"])
def _nearest(
    queries: tl.tensor,
    xyz: tl.tensor,
    found: tl.tensor,
    points: tl.tensor,
    asked: tl.tensor,
    count: tl.tensor,
    tile: tl.constexpr,
    side: tl.constexpr,
) -> None:
    """With the cloud laid out as a square, one pass finds each column's least distance. An answer rescans a column."""
    tiles, across = tl.cdiv(asked, tile), tl.arange(0, side)[None, :]
    cloud = (tl.program_id(0) // tiles).to(tl.int64)
    query = cloud * asked + tl.minimum(tl.program_id(0) % tiles * tile + tl.arange(0, tile), asked - 1)[:, None]
    xyz, places = xyz + cloud * points * 3, queries + 3 * query
    least = tl.full((tile, side), float("inf"), tl.float32)
    for first in range(0, points, side):
        least = tl.minimum(least, _squared_distances(_points(xyz, first + across, points), places))
    latest, latest_rank = tl.full((tile, 1), -1.0, tl.float32), tl.full((tile, 1), 0, tl.int32)
    for slot in range(count):
        column = tl.argmin(least, 1, keep_dims=True)
        distances, ranks = (
            _squared_distances(_points(xyz, across * side + column, points), places),
            column * side + across,
        )
        is_new = (distances > latest) | ((distances == latest) & (ranks > latest_rank))
        distances = tl.where(is_new, distances, float("inf"))
        latest, row = tl.min(distances, 1, return_indices=True, keep_dims=True)
        latest_rank = column * side + row
        tl.store(found + query * count + slot, tl.minimum(row * side + column, points - 1))
        following = tl.min(tl.where(across == row, float("inf"), distances), 1, keep_dims=True)
        least = tl.where(across == column, following, least)


def _sized(xyz: Tensor) -> dict[str, int]:
    block = triton.next_power_of_2(xyz.shape[1])
    return {"block": block, "num_warps": min(max(block // _POINTS_PER_WARP, 1), 16)}


def farthest_points(xyz: Tensor, chosen: Tensor) -> None:
    with torch.cuda.device_of(xyz):
        _farthest[(len(xyz),)](xyz.contiguous(), chosen, xyz.shape[1], chosen.shape[1], **_sized(xyz))


def ball_query(xyz: Tensor, centres: Tensor, radius: float, size: int) -> tuple[Tensor, Tensor]:
    members, counts = (xyz.new_empty(*centres.shape[:2], *tail, dtype=torch.long) for tail in ([size], []))
    sizes = xyz.shape[1], centres.shape[1], radius**2, size
    with torch.cuda.device_of(xyz):
        _ball[(counts.numel(),)](
            xyz.contiguous(), centres.contiguous(), members, counts, *sizes, enable_fp_fusion=False, **_sized(xyz)
        )
    return members, counts


def nearest(queries: Tensor, xyz: Tensor, count: int) -> Tensor:
    (batch, asked, _), points = queries.shape, xyz.shape[1]
    found, side = xyz.new_empty(batch, asked, count, dtype=torch.long), 1 << ((points - 1).bit_length() + 1) // 2
    with torch.cuda.device_of(xyz):
        _nearest[(batch * triton.cdiv(asked, _QUERIES_PER_PROGRAM),)](
            queries.contiguous(), xyz.contiguous(), found, points, asked, count, _QUERIES_PER_PROGRAM, side
        )
    return found
