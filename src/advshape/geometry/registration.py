"""Finding the pose and scale in which a scan fits a known surface."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from advshape.geometry.cloud import Cloud
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, lengths

_RANDOM_STARTS = 240
_SCALE_RANGE = 0.6, 1.3
"""Around the first guess. Without a floor, any scan would fit best when shrunk to a point."""


class _Poses(NamedTuple):
    """Each maps p to scale * rotation @ p + shift."""

    rotation: Floats
    scale: Floats
    shift: Floats

    def apply(self, points: Floats) -> Floats:
        return self.scale[:, None, None] * points @ self.rotation.mT + self.shift[:, None]


def register(scan: Floats, reference: Cloud, rng: np.random.Generator) -> Frame:
    """The similarity that lays `scan` on `reference`, from any pose and units. Both are in random order."""
    to_unit, from_unit = _normaliser(scan), _normaliser(reference.points).inverse()
    scan, reference = to_unit.points(scan), from_unit.inverse().cloud(reference)
    axes, scan_axes = _principal_axes(reference.points), _principal_axes(scan)
    aligned = axes @ Rotation.create_group("O").as_matrix() @ scan_axes.T
    rotations = np.concatenate([aligned, Rotation.from_quat(rng.normal(size=(_RANDOM_STARTS, 4))).as_matrix()])
    poses = _Poses(rotations, np.ones(len(rotations)), np.zeros((len(rotations), 3)))
    poses = _refined(poses, scan[:160], reference[:2000], rounds=10, keep=24, scaling=False)
    poses = _refined(poses, scan[:600], reference[:10_000], rounds=12, keep=2)
    # A nearly symmetric object fits almost as well when turned; only fine detail tells the turns apart.
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    turns = Rotation.from_rotvec((angles[:, None, None] * axes.T).reshape(-1, 3)).as_matrix()[:, None]
    poses = _Poses(
        (turns @ poses.rotation).reshape(-1, 3, 3),
        np.tile(poses.scale, len(turns)),
        (turns @ poses.shift[..., None]).reshape(-1, 3),
    )
    poses = _refined(poses, scan[:400], reference[:10_000], rounds=8, keep=4)
    rotation, scale, shift = (part[0] for part in _refined(poses, scan[:5000], reference, rounds=15, keep=1))
    return to_unit.then(Frame(-rotation.T @ shift / scale, float(scale), rotation)).then(from_unit)


def _normaliser(points: Floats) -> Frame:
    return Frame(points.mean(0), 1 / float(np.sqrt(points.var(0).sum())))


def _principal_axes(points: Floats) -> Floats:
    axes = np.linalg.eigh(np.cov(points.T))[1]
    return axes * np.linalg.det(axes)


def _refined(poses: _Poses, scan: Floats, reference: Cloud, rounds: int, keep: int, scaling: bool = True) -> _Poses:
    """Point-to-plane ICP from all the poses at once; returns the `keep` best."""
    tree = KDTree(reference.points)
    for _ in range(rounds):
        moved = poses.apply(scan)
        nearest = tree.query(moved, eps=0.3)[1]
        offsets, normals = reference.points[nearest] - moved, reference.normals[nearest]
        gaps, along = lengths(offsets), (offsets * normals).sum(-1)
        weights = 1 / (1 + (gaps / (3 * np.median(gaps, 1, keepdims=True) + 1e-9)) ** 2)
        slopes = np.concatenate([np.cross(moved, normals), normals, scaling * (moved * normals).sum(-1)[..., None]], -1)
        weighted = (slopes * weights[..., None]).mT
        change = np.linalg.solve(weighted @ slopes + 1e-3 * len(scan) * np.eye(7), weighted @ along[..., None])[..., 0]
        turn, scale = (
            Rotation.from_rotvec(change[:, :3]).as_matrix(),
            (poses.scale * (1 + change[:, 6])).clip(*_SCALE_RANGE),
        )
        shift = (scale / poses.scale)[:, None] * (turn @ poses.shift[..., None])[..., 0] + change[:, 3:6]
        poses = _Poses(turn @ poses.rotation, scale, shift)
    best = np.argsort((np.abs(along) + 0.2 * gaps).mean(1) / poses.scale)[:keep]
    return _Poses(*(part[best] for part in poses))
