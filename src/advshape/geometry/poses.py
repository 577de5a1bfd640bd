"""Batches of poses, and first guesses at the one in which a scan fits a surface."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from advshape.geometry.cloud import Cloud
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Indices, lengths, unit

_SURFACE_POINTS, _SCAN_PAIRS, _MATCHES = 800, 48, 1000
_SHORTEST_PAIR = 0.5
"""In root mean square radii. A shorter pair fixes the scale and the rotation too loosely."""


class Poses(NamedTuple):
    """Each maps p to scale * rotation @ p + shift."""

    rotation: Floats
    scale: Floats
    shift: Floats

    @classmethod
    def of(cls, frame: Frame) -> "Poses":
        return cls(frame.rotation[None], np.array([frame.scale]), frame.points(np.zeros((1, 3))))

    @classmethod
    def joined(cls, *batches: "Poses") -> "Poses":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def select(self, rows: Indices | NDArray[np.bool_]) -> "Poses":
        return Poses(*(part[rows] for part in self))

    def apply(self, points: Floats) -> Floats:
        """[poses, points, 3]"""
        return points @ (self.scale[:, None, None] * self.rotation.mT) + self.shift[:, None]

    def turned(self, turns: Floats) -> "Poses":
        """Each pose, followed by each of [turns, 3, 3]."""
        return Poses(
            (turns[:, None] @ self.rotation).reshape(-1, 3, 3),
            np.tile(self.scale, len(turns)),
            (turns[:, None] @ self.shift[..., None]).reshape(-1, 3),
        )

    def first(self) -> Frame:
        rotation, scale, shift = (part[0] for part in self)
        return Frame(-rotation.T @ shift / scale, float(scale), rotation)


def principal_axes(points: Floats) -> Floats:
    axes = np.linalg.eigh(np.cov(points.T))[1]
    return axes * np.linalg.det(axes)


def axis_alignments(scan: Floats, axes: Floats) -> Poses:
    """The 24 ways to lay a centred scan's principal axes on these. One is right if the scan is nearly whole."""
    rotations = axes @ Rotation.create_group("O").as_matrix() @ principal_axes(scan).T
    return Poses(rotations, np.ones(len(rotations)), np.zeros((len(rotations), 3)))


class PairMatcher:
    """Guesses poses for any part of a surface, from pairs of points whose normals make the same angles.

    These are point pair features (Drost et al., 2010) without the distance, which gives the scale instead.
    """

    def __init__(self, surface: Cloud) -> None:
        self._surface = surface[:_SURFACE_POINTS]
        ends = np.argwhere(~np.eye(len(self._surface), dtype=bool))
        pairs = _pairs(self._surface, ends)
        usable = pairs.are_usable(0.05, 0.97)
        self._ends = ends[usable]
        self._tree = KDTree(pairs.angles[usable], balanced_tree=False, compact_nodes=False)

    def guesses(self, scan: Cloud, rng: np.random.Generator) -> Poses:
        ends = rng.integers(len(scan), size=(100 * _SCAN_PAIRS, 2))
        ends = ends[_pairs(scan, ends).are_usable(0.15, 0.9)][:_SCAN_PAIRS]
        matches = self._tree.query(_pairs(scan, ends).angles, _MATCHES)[1]
        is_found = matches < len(self._ends)
        seen = _pairs(scan, ends[is_found.nonzero()[0]])
        known = _pairs(self._surface, self._ends[matches[is_found]])
        rotation = known.axes() @ seen.axes().mT
        scale = known.length / seen.length
        return Poses(rotation, scale, known.middle - scale[:, None] * (rotation @ seen.middle[..., None])[..., 0])


class _Pairs(NamedTuple):
    middle: Floats
    length: Floats
    way: Floats
    normal: Floats
    """At the first end."""
    angles: Floats
    """[pairs, 4]: each normal's cosine with the line between the ends, their own cosine, and their twist."""

    def are_usable(self, lowest: float, highest: float) -> NDArray[np.bool_]:
        """A normal across the line has no sure sign, and one along it fixes no rotation."""
        cosines = self.angles[:, :2]
        return (self.length > _SHORTEST_PAIR) & ((cosines > lowest) & (cosines < highest)).all(1)

    def axes(self) -> Floats:
        across = unit(np.cross(self.way, self.normal))
        return np.stack([self.way, across, np.cross(self.way, across)], -1)


def _pairs(cloud: Cloud, ends: Indices) -> _Pairs:
    start, end = cloud.points[ends.T]
    way, normals = unit(end - start), cloud.normals[ends.T]
    cosines = np.einsum("epi,pi->ep", normals, way)
    first, second = normals * np.sign(cosines)[..., None]  # A scan's normals may point in or out.
    between = np.einsum("pi,pi->p", first, second)
    twist = np.einsum("pi,pi->p", np.cross(first, second), way)
    angles = np.column_stack([*np.abs(cosines), between, twist])
    return _Pairs((start + end) / 2, lengths(end - start), way, first, angles)
