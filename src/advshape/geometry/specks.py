"""Drops tiny parts that lie far from an object, which would otherwise set its scale."""

from dataclasses import replace

import numpy as np

from advshape.geometry.mesh import Floats, Mesh, bounds, lengths
from advshape.geometry.shape import Shape

_MAX_SHARE = 0.02
"""Of the points or the area. More than this is part of the object, however far off it is."""
_GAP = 0.25
"""The object goes on across gaps up to this wide, in radii, as along a sparsely sampled antenna."""
_FAR = 2.25
"""In radii from the middle. Benchmarks' outliers and attacks' added points lie nearer."""
_SAMPLE = 20_000


def without_specks(shape: Shape) -> tuple[Shape, str | None]:
    """The shape less its specks, and a sentence that says what they were; or the same shape and None."""
    if _is_compact(shape):
        return shape, None
    if shape.mesh:
        mesh = shape.mesh
        middle, radius = _core(mesh.face_centres, mesh.face_areas)
        distances = lengths(mesh.vertices - middle)[mesh.faces]
        starts, ends = distances.min(1), distances.max(1)
    else:
        middle, radius = _core(*_sample(shape))
        starts = ends = lengths(shape.points - middle)
    radius = _grown(radius, starts, ends)
    is_speck = starts > _grown(_FAR * radius, starts, ends, gap=0.0)
    if radius == 0 or not is_speck.any():
        return shape, None

    if shape.mesh:
        kept = shape.mesh.select(~is_speck)
        cleaned = replace(shape, points=kept.vertices, faces=kept.faces)
    else:
        normals = None if shape.normals is None else shape.normals[~is_speck]
        cleaned = replace(shape, points=shape.points[~is_speck], normals=normals)
    count = np.count_nonzero(is_speck)
    noun = ("triangle" if shape.mesh else "point") + ("" if count == 1 else "s")
    return cleaned, f"Dropped {count:,} stray {noun}, up to {ends.max() / radius:,.0f} radii from the object."


def _is_compact(shape: Shape) -> bool:
    """A quick test that clears most shapes: no corner of the bounding box is far from the core."""
    middle, radius = _core(*_sample(shape))
    corner = np.abs(np.subtract(bounds(shape.points), middle)).max(0)
    return bool(lengths(corner) <= _FAR * radius)


def _sample(shape: Shape) -> tuple[Floats, Floats]:
    """Places on the shape, and how much of it each stands for."""
    size = len(shape.points if shape.faces is None else shape.faces)
    rows = np.arange(size) if size <= _SAMPLE else np.random.default_rng(0).integers(size, size=_SAMPLE)
    if shape.faces is None:
        return shape.points[rows], np.ones(len(rows))
    part = Mesh(shape.points[shape.faces[rows].ravel()], np.arange(3 * len(rows)).reshape(-1, 3))
    return part.face_centres, part.face_areas + 1e-300


def _core(places: Floats, weights: Floats) -> tuple[Floats, float]:
    """The middle and the radius of a ball that holds all but the share that may be specks."""
    middle = np.array([_quantile(axis, weights, 0.5) for axis in places.T])
    return middle, _quantile(lengths(places - middle), weights, 1 - _MAX_SHARE)


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def _grown(radius: float, starts: Floats, ends: Floats, gap: float = _GAP) -> float:
    """The radius, extended to the end of each point or triangle that starts within `gap` radii of it."""
    beyond = ends > radius
    order = np.argsort(starts[beyond])
    starts, ends = starts[beyond][order], ends[beyond][order]
    reached = np.maximum.accumulate(np.append(radius, ends))
    is_cut_off = np.append(starts > (1 + gap) * reached[:-1], True)
    return float(reached[is_cut_off.argmax()])
