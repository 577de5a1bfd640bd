"""Finding the pose and scale in which a scan, whole or partial, fits a known surface."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from advshape.geometry.cloud import Cloud
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats, Indices, lengths
from advshape.geometry.normals import estimate_normals
from advshape.geometry.poses import PairMatcher, Poses, axis_alignments, principal_axes

_SCALE_RANGE = 0.3, 1.5
"""The scan's size over the surface's. Without a floor, any scan would fit best when shrunk to a point."""
_CELL, _MARGIN, _FAR = 0.035, 0.2, 0.15
"""In root mean square radii, as all lengths here. A point that is farther off than `_FAR` costs no more."""
_NearestRows = Callable[[Floats], Indices]


class Registration:
    """Lays scans on one surface. All points are in random order, so that the first few stand for the rest."""

    def __init__(self, surface: Cloud) -> None:
        to_unit = _normaliser(surface.points)
        self._from_unit = to_unit.inverse()
        self._surface = to_unit.cloud(surface)
        self._axes = principal_axes(self._surface.points)
        self._matcher = PairMatcher(self._surface)
        self._grid = _NearestGrid(self._surface.points)
        self._tree = KDTree(self._surface.points)

    def find(self, scan: Floats, rng: np.random.Generator) -> Frame:
        """The similarity that lays `scan` on the surface, from any pose and units."""
        to_unit = _normaliser(scan)
        points = to_unit.points(scan[:4000])
        cloud = Cloud(points, estimate_normals(points, outward=points))
        poses = self._matcher.guesses(cloud, rng)
        poses = poses.select((poses.scale > _SCALE_RANGE[0]) & (poses.scale < _SCALE_RANGE[1]))
        poses = self._likeliest(poses, cloud[:24], keep=3000)
        poses = self._likeliest(poses, cloud[:150], keep=160)
        poses = Poses.joined(poses, axis_alignments(points, self._axes))
        poses = self._icp(poses, points[:200], self._grid, rounds=8, keep=24)
        poses = self._icp(poses, points[:800], self._grid, rounds=8, keep=2)
        # A nearly symmetric object fits almost as well when turned; only fine detail tells the turns apart.
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        turns = Rotation.from_rotvec((angles[:, None, None] * self._axes.T).reshape(-1, 3)).as_matrix()
        poses = self._icp(poses.turned(turns), points[:300], self._grid, rounds=6, keep=24)
        poses = self._icp(poses, points[:1500], self._grid, rounds=6, keep=3)
        poses = self._icp(poses, points[:2000], self._nearest, rounds=4, keep=1)
        return to_unit.then(poses.first()).then(self._from_unit)

    def refine(self, scan: Floats, starts: Sequence[Frame]) -> Frame:
        """The best fit near any of the `starts`."""
        to_unit = _normaliser(scan)
        points = to_unit.points(scan[:5000])
        between_units = (to_unit.inverse().then(start).then(self._from_unit.inverse()) for start in starts)
        poses = self._icp(Poses.joined(*map(Poses.of, between_units)), points[:2000], self._nearest, rounds=6, keep=1)
        poses = self._icp(poses, points, self._nearest, rounds=8, keep=1)
        return to_unit.then(poses.first()).then(self._from_unit)

    def _nearest(self, points: Floats) -> Indices:
        return self._tree.query(points, eps=0.5)[1]

    def _likeliest(self, poses: Poses, scan: Cloud, keep: int) -> Poses:
        """Those that bring points near the surface, with normals along the surface's."""
        moved = poses.apply(scan.points)
        nearest = self._grid(moved)
        gaps = lengths(self._surface.points.take(nearest, 0) - moved) / poses.scale[:, None]
        cosines = np.einsum("pni,pni->pn", self._surface.normals.take(nearest, 0), scan.normals @ poses.rotation.mT)
        agreement = np.abs(cosines) * np.maximum(1 - gaps / (2 * _FAR), 0)
        return poses.select(np.argsort(-agreement.sum(1))[:keep])

    def _icp(self, poses: Poses, scan: Floats, nearest_rows: _NearestRows, rounds: int, keep: int) -> Poses:
        """Point-to-plane ICP from all the poses at once; returns the `keep` best."""
        for done in range(rounds + 1):
            moved = poses.apply(scan)
            nearest = nearest_rows(moved)
            offsets = self._surface.points.take(nearest, 0) - moved
            normals = self._surface.normals.take(nearest, 0)
            gaps, along = lengths(offsets), np.einsum("pni,pni->pn", offsets, normals)
            if done < rounds:
                poses = _stepped(poses, moved, normals, gaps, along)
        # Within a cell's width, a gap is only the spacing of the surface's points.
        misfits = np.maximum(np.abs(along), gaps - _CELL) / poses.scale[:, None]
        return poses.select(np.argsort(np.minimum(misfits, _FAR).mean(1))[:keep])


class _NearestGrid:
    """A nearly nearest point, by one look-up. The search asks for millions."""

    def __init__(self, points: Floats) -> None:
        self._low = points.min(0) - _MARGIN
        self._shape = ((np.ptp(points, axis=0) + 2 * _MARGIN) / _CELL).astype(np.int64) + 1
        rows = np.full(self._shape, -1, np.int32)
        rows.flat[self._cells(points)] = np.arange(len(points))
        self._rows = rows[tuple(distance_transform_edt(rows < 0, return_distances=False, return_indices=True))].ravel()

    def __call__(self, points: Floats) -> Indices:
        return self._rows.take(self._cells(points))

    def _cells(self, points: Floats) -> Indices:
        x, y, z = (((points[..., axis] - self._low[axis]) / _CELL).astype(np.int64) for axis in range(3))
        return np.asarray(np.ravel_multi_index((x, y, z), tuple(self._shape), mode="clip"))


def _normaliser(points: Floats) -> Frame:
    return Frame(points.mean(0), 1 / float(np.sqrt(points.var(0).sum())))


def _stepped(poses: Poses, moved: Floats, normals: Floats, gaps: Floats, along: Floats) -> Poses:
    """One damped Gauss-Newton step, in which outliers have little weight."""
    weights = 1 / (1 + (gaps / (3 * np.median(gaps, 1, keepdims=True) + 1e-9)) ** 2)
    # Distances count in the scan's units, or shrinking would always seem to help.
    growth = np.einsum("pni,pni->pn", moved, normals) + along
    slopes = np.concatenate([np.cross(moved, normals), normals, growth[..., None]], -1)
    weighted = (slopes * weights[..., None]).mT
    damping = 3e-4 * moved.shape[1] * np.eye(7)
    change = np.linalg.solve(weighted @ slopes + damping, weighted @ along[..., None])[..., 0]
    turn = Rotation.from_rotvec(change[:, :3]).as_matrix()
    scale = (poses.scale * (1 + change[:, 6])).clip(*_SCALE_RANGE)
    shift = (scale / poses.scale)[:, None] * (turn @ poses.shift[..., None])[..., 0] + change[:, 3:6]
    return Poses(turn @ poses.rotation, scale, shift)
