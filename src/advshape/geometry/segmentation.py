"""Finding a known object in a scan, and parting it from the table and from stray fragments."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from advshape.geometry.fragments import pieces
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, lengths
from advshape.geometry.planes import Plane, largest_plane
from advshape.geometry.reference import Fit, Reference
from advshape.geometry.scanner import SCAN_SIZE

_FEWEST_POINTS, _SEARCHED_POINTS = 32, 10_000
_MOST_CANDIDATES, _MOST_PIECES, _MOST_PLANES = 12, 3, 4
_SIZEABLE_PIECE, _SIZEABLE_PLANE = 0.02, 0.1
"""Shares of a scan's points."""
_ON_OBJECT, _SURROUNDINGS, _FLATNESS, _NARROWEST_TABLE, _CLOSE_FIT = 0.04, 2.0, 0.004, 0.15, 0.005
"""In radii."""


class Segment(NamedTuple):
    """The object's part of a scan."""

    points: Floats
    """In the scan's frame."""
    table: float
    """The share of the scan that was a table, a turntable or a wall."""
    stray: float


class _Match(NamedTuple):
    segment: Segment
    frames: list[Frame]
    """One for each reference."""
    score: float
    is_sure: bool


def locate(scan: Floats, references: Sequence[Reference], rng: np.random.Generator) -> tuple[Segment, list[Fit]]:
    """The object, and its best fit to each of its variants, which share a frame. `scan` is in random order."""
    matches = []
    for candidate in islice(_candidates(scan, rng), _MOST_CANDIDATES):
        frames = [reference.registration.find(candidate, rng) for reference in references]
        matches.append(_match(scan, candidate, references, frames, rng))
        if matches[-1].is_sure:
            break
    segment, frames, *_ = max(matches, key=lambda match: match.score)
    return segment, [each.fit(segment.points, each.registration.refine(segment.points, frames)) for each in references]


def _candidates(scan: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Parts of the scan that may be the object, the likeliest first. Until it is found, a flat face may be a table."""
    for layer in _without_planes(scan, rng):
        points = layer[:_SEARCHED_POINTS]
        piece = pieces(points)
        sizes = np.bincount(piece)
        sizeable = np.flatnonzero(sizes >= max(_SIZEABLE_PIECE * len(points), _FEWEST_POINTS))
        yield points[np.isin(piece, sizeable)] if len(sizeable) else points
        if len(sizeable) > 1:
            yield from (points[piece == number] for number in sizeable[np.argsort(-sizes[sizeable])][:_MOST_PIECES])


def _without_planes(points: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """The points, and then what stands on each large plane in turn."""
    yield points
    for _ in range(_MOST_PLANES):
        sample = points[:_SEARCHED_POINTS]
        size = float(np.median(lengths(sample - np.median(sample, 0))))
        plane = largest_plane(sample, 2 * _FLATNESS * size, rng)
        heights = plane.heights(points)
        fewer, points = sorted([points[heights > plane.thickness], points[heights < -plane.thickness]], key=len)
        if plane.holds(sample).mean() < _SIZEABLE_PLANE or len(points) < _FEWEST_POINTS:
            return
        yield points
        # What lies under a turntable may outnumber the object on it.
        if len(fewer) > max(len(points) / 4, _FEWEST_POINTS):
            yield fewer


def _match(
    scan: Floats, candidate: Floats, references: Sequence[Reference], frames: list[Frame], rng: np.random.Generator
) -> _Match:
    reference, frame = min(zip(references, frames, strict=True), key=lambda pair: _misfit(candidate, *pair))
    segment = _segment(scan, reference, frame, rng) or Segment(candidate, 0.0, 0.0)
    misfit = _misfit(segment.points, reference, frame)
    placed = frame.points(segment.points[:_SEARCHED_POINTS])
    is_near = reference.is_near(placed, _ON_OBJECT)
    coverage = reference.coverage(placed[is_near]) if is_near.sum() >= _FEWEST_POINTS else 0.0
    # A table fits closely on any flat face, and one piece may fit in a pose that leaves the others out.
    is_flat = largest_plane(placed, _FLATNESS * reference.radius, rng).holds(placed).mean() > 0.85
    kept = 1 - segment.stray / (1 - segment.table)
    is_enough = coverage > 0.75 or (coverage > 0.2 and kept > 0.9 and not is_flat)
    is_sure = misfit < _CLOSE_FIT and is_near.mean() > 0.98 and is_enough
    # Of the matches that aren't sure, the best explains much of both the object and the scan, and closely.
    score = (coverage + 0.01) * np.sqrt(kept) / (misfit + _CLOSE_FIT / 2)
    return _Match(segment, frames, score, bool(is_sure))


def _misfit(points: Floats, reference: Reference, frame: Frame) -> float:
    return float(reference.fit(points[:2000], frame).deviations.mean()) / reference.radius


def _segment(scan: Floats, reference: Reference, frame: Frame, rng: np.random.Generator) -> Segment | None:
    """Pieces are kept or dropped whole, so that a flaw in the print stays, and another object can't be cut to fit."""
    points = frame.points(scan)
    is_around = lengths(points - reference.mesh.centroid) < _SURROUNDINGS * reference.radius
    is_table = np.zeros(len(points), bool)
    for plane in _supports(points[is_around][:SCAN_SIZE], reference, rng):
        is_table |= plane.heights(points) <= plane.thickness
    is_left = is_around & ~is_table
    rows = np.flatnonzero(is_left)[:SCAN_SIZE]
    if len(rows) < _FEWEST_POINTS:
        return None
    is_kept = _in_pieces_on(points[rows], reference)
    if is_kept.sum() < _FEWEST_POINTS:
        return None
    stray = np.mean(~is_around & ~is_table) + is_left.mean() * np.mean(~is_kept)
    return Segment(scan[rows[is_kept]], float(is_table.mean()), float(stray))


def _supports(points: Floats, reference: Reference, rng: np.random.Generator) -> Iterator[Plane]:
    """Wide planes beside the object that have all of it on one side, which they face. It may lie on any side."""
    others = points[~reference.is_near(points, _ON_OBJECT)]
    for _ in range(_MOST_PLANES):
        if len(others) < _FEWEST_POINTS:
            return
        plane = largest_plane(others, _FLATNESS * reference.radius, rng).facing(reference.mesh.centroid)
        plane = plane._replace(thickness=max(plane.thickness, _FLATNESS * reference.radius))
        is_held = plane.holds(others)
        if is_held.sum() < _FEWEST_POINTS:
            return
        is_wide = np.linalg.eigvalsh(np.cov(others[is_held].T))[1] > (_NARROWEST_TABLE * reference.radius) ** 2
        is_beneath = plane.heights(reference.mesh.vertices).min() > -_ON_OBJECT * reference.radius
        if is_wide and is_beneath:
            yield plane
            others = others[plane.heights(others) > plane.thickness]
        else:
            others = others[~is_held]


def _in_pieces_on(points: Floats, reference: Reference) -> NDArray[np.bool_]:
    piece = pieces(points)
    on_object = np.bincount(piece, reference.is_near(points, _ON_OBJECT))
    is_kept = on_object > np.bincount(piece) / 2
    is_kept[on_object.argmax()] = True
    return is_kept[piece]
