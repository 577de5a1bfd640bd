"""Whether a cloud shows only one side of its object, as a single depth image does.

No point of a depth image lies behind another. That is also true of a whole sheet or shell, such as a curtain or a
cone without a base, so those are recognised first. Lengths are in radii.
"""

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.axes import spread_directions
from advshape.geometry.mesh import Floats, unit
from advshape.geometry.noise import surface_noise

_SAMPLE, _SPARSE_SAMPLE, _ROUGH_SAMPLE = 6000, 2048, 400
_SHEET_DEPTH, _WIRE_DEPTH = 0.14, 0.04
"""A sheet is shallower than this share of its width, and a wire is thinner than this."""
_FOLD_DEPTH, _FOLDED = 0.23, 0.3
"""Folds may be deeper. Half of their points spread over this share of the depth; those of a screen on a stand don't."""
_SYMMETRIC = 0.97
_MAX_HIDDEN = 0.055
"""The share of a depth image's points that may seem hidden, along the edges where depth jumps."""
_MAX_HIDDEN_IF_MIRRORED = 0.02
"""Furniture of thin plates hides few points. It has a mirror plane, which a view of it seldom keeps."""
_SURELY_WHOLE = 0.25
_STEEPEST = 3.0
"""Depth cameras lose surface whose slope is greater."""
_MIN_SLACK = 0.005


def is_one_sided(points: Floats) -> bool:
    """For a cloud of radius 1, Z up, with enough distinct points to sample a surface."""
    points = np.random.default_rng(0).permutation(points)[:_SAMPLE]
    sparse = points[:_SPARSE_SAMPLE]
    if _is_sheet(sparse):
        return False
    mirrors = [_is_symmetric(sparse, signs) for signs in ([-1, 1, 1], [1, -1, 1])]
    # What looks the same after half a turn, as two mirrors imply, has no far side missing.
    if all(mirrors) or _is_symmetric(sparse, [-1, -1, 1]):
        return False
    return _has_camera(points, _MAX_HIDDEN_IF_MIRRORED if any(mirrors) else _MAX_HIDDEN)


def _is_sheet(points: Floats) -> bool:
    axes = np.linalg.eigh(np.cov(points.T))[1]
    low, lower, upper, high = np.quantile(points @ axes, [0.01, 0.25, 0.75, 0.99], axis=0)
    depth, width, _ = high - low
    is_folded = upper[0] - lower[0] > _FOLDED * depth
    if is_folded and depth < _FOLD_DEPTH * min(width, 1):
        return True
    return bool(depth < max(_SHEET_DEPTH * width, _WIRE_DEPTH))


def _is_symmetric(points: Floats, signs: list[int]) -> bool:
    """Whether the cloud stays as it is when its two level principal axes and Z are multiplied by `signs`."""
    level = points[:, :2] @ np.linalg.eigh(np.cov(points[:, :2].T))[1]
    points = np.column_stack([level, points[:, 2]])
    points -= np.quantile(points, [0.005, 0.995], axis=0).mean(0)
    tree = KDTree(points)
    gap = np.median(tree.query(points[:_ROUGH_SAMPLE], [7])[0])
    return bool(np.mean(tree.query(points * signs, distance_upper_bound=gap)[0] < gap) > _SYMMETRIC)


def _has_camera(points: Floats, max_hidden: float) -> bool:
    """Searches among far cameras all round, and then by ever smaller steps in direction and distance."""
    slack = max(_MIN_SLACK, 5 * surface_noise(points))
    way = min(spread_directions(48, lowest=0.0), key=lambda way: _hidden_share(points, _ROUGH_SAMPLE, slack, way, 0.0))
    nearness = 0.0
    for step in (0.2, 0.2, 0.1, 0.1, 0.05):
        cameras = [(unit(way + step * aside), nearness) for aside in spread_directions(8)]
        cameras += [(way, nearness + change) for change in (-step, 0, step)]
        shares = [_hidden_share(points, _SPARSE_SAMPLE, slack, *camera) for camera in cameras]
        if not max_hidden <= min(shares) < _SURELY_WHOLE:
            break
        way, nearness = cameras[np.argmin(shares)]
    return min(shares) < max_hidden


def _hidden_share(points: Floats, count: int, slack: float, way: Floats, nearness: float) -> float:
    """Of the first `count` points, the share that lie far before or behind their neighbour in the picture.

    The camera is at `way / nearness`.
    """
    depths = points @ way
    across = np.linalg.svd(way[None])[2][1:]
    picture = points @ across.T / (1 - nearness * depths[:, None])
    apart, beside = KDTree(picture, balanced_tree=False).query(picture[:count], [2])
    steps = np.abs(depths[:count] - depths[beside[:, 0]])
    return float(np.mean(steps > _STEEPEST * apart[:, 0] + slack))
