"""Farthest-point sampling, ball query and nearest neighbours. Each program holds one whole cloud in its registers."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _squared_distances(clouds: Any, rows: Any, valid: Any, place: Any) -> Any:
    x = tl.load(clouds + 3 * rows, valid, 0.0) - tl.load(place)
    y = tl.load(clouds + 3 * rows + 1, valid, 0.0) - tl.load(place + 1)
    z = tl.load(clouds + 3 * rows + 2, valid, 0.0) - tl.load(place + 2)
    return x * x + y * y + z * z


@triton.jit
def _farthest(xyz: Any, chosen: Any, points: Any, count: tl.constexpr, block: tl.constexpr) -> None:
    cloud, rows = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    xyz += cloud * points * 3
    nearest = tl.where(rows < points, float("inf"), -1.0)
    for slot in range(count):
        latest = tl.argmax(nearest, 0)
        tl.store(chosen + cloud * count + slot, latest)
        nearest = tl.minimum(nearest, _squared_distances(xyz, rows, rows < points, xyz + 3 * latest))


@triton.jit
def _ball(
    xyz: Any,
    centres: Any,
    members: Any,
    counts: Any,
    points: Any,
    groups: Any,
    limit: Any,
    size: Any,
    block: tl.constexpr,
) -> None:
    group, rows = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    distances = _squared_distances(xyz + group // groups * points * 3, rows, rows < points, centres + 3 * group)
    inside = ((distances <= limit) & (rows < points)).to(tl.int32)
    slots, found = tl.cumsum(inside, 0) - 1, tl.sum(inside, 0)
    tl.store(members + group * size + slots, rows, (inside > 0) & (slots < size))
    tl.store(members + group * size + rows, tl.argmax(inside, 0), (rows >= found) & (rows < size))
    tl.store(counts + group, tl.maximum(tl.minimum(found, size), 1))


@triton.jit
def _nearest(
    queries: Any, xyz: Any, found: Any, points: Any, asked: Any, count: tl.constexpr, block: tl.constexpr
) -> None:
    query, rows = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    distances = _squared_distances(xyz + query // asked * points * 3, rows, rows < points, queries + 3 * query)
    distances = tl.where(rows < points, distances, float("inf"))
    for slot in range(count):
        best = tl.argmin(distances, 0)
        tl.store(found + query * count + slot, best)
        distances = tl.where(rows == best, float("inf"), distances)


def _sized(xyz: Tensor) -> dict[str, int]:
    block = triton.next_power_of_2(xyz.shape[1])
    return {"block": block, "num_warps": min(max(block // 512, 2), 16)}


def farthest_points(xyz: Tensor, chosen: Tensor) -> None:
    _farthest[(len(xyz),)](xyz.contiguous(), chosen, xyz.shape[1], chosen.shape[1], **_sized(xyz))


def ball_query(xyz: Tensor, centres: Tensor, radius: float, size: int) -> tuple[Tensor, Tensor]:
    members, counts = (xyz.new_empty(*centres.shape[:2], *tail, dtype=torch.long) for tail in ([size], []))
    sizes = xyz.shape[1], centres.shape[1], radius**2, size
    _ball[(counts.numel(),)](xyz.contiguous(), centres.contiguous(), members, counts, *sizes, **_sized(xyz))
    return members, counts


def nearest(queries: Tensor, xyz: Tensor, count: int) -> Tensor:
    found, sizes = xyz.new_empty(*queries.shape[:2], count, dtype=torch.long), (xyz.shape[1], queries.shape[1], count)
    _nearest[(found.numel() // count,)](queries.contiguous(), xyz.contiguous(), found, *sizes, **_sized(xyz))
    return found
