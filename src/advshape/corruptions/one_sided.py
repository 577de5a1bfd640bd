"""Where the sensors of occlusion and LiDAR stand, and quick stand-ins for what they see, from points alone.

For these two kinds a severity is one of five sides, and no measure of strength.
"""

import numpy as np
from numpy.typing import NDArray

from advshape.corruptions.severity import Points, at

_PIXELS, _DEPTH = 16, 0.1
"""A depth buffer so coarse that 1,024 points fill it."""
_LIDAR_DISTANCE = 2.5
"""In lengths of the object's longest side."""
_BETWEEN_LINES = np.radians(1)


def toward_camera(severity: int, rng: np.random.Generator) -> Points:
    return _direction(severity, rng.uniform(30, 60), rng)


def toward_lidar(severity: int, rng: np.random.Generator) -> Points:
    return _direction(severity, 22.5, rng)


def on_scan_lines(points: Points, direction: Points, width: float) -> Points:
    """The points near a spinning LiDAR's lines, moved onto them. `width` is the share of a gap that a line takes in."""
    sensor = direction * _LIDAR_DISTANCE * np.ptp(points, axis=0).max()
    rays = points - sensor
    flat = np.hypot(rays[:, 0], rays[:, 1])
    lines = np.arctan2(rays[:, 2], flat) / _BETWEEN_LINES
    elevations = lines.round() * _BETWEEN_LINES
    ranges = np.hypot(flat, rays[:, 2])
    rays[:, :2] *= (ranges * np.cos(elevations) / flat)[:, None]
    rays[:, 2] = ranges * np.sin(elevations)
    return (sensor + rays)[np.abs(lines - lines.round()) <= width / 2].astype(points.dtype)


def occlusion_stand_in(points: Points, severity: int, rng: np.random.Generator) -> Points:
    return points[_is_in_front(points, toward_camera(severity, rng))]


def lidar_stand_in(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """Its lines take in every point, since a sparse cloud has none to spare."""
    direction = toward_lidar(severity, rng)
    return on_scan_lines(points, direction, width=1)[_is_in_front(points, direction)]


def _direction(severity: int, degrees_up: float, rng: np.random.Generator) -> Points:
    around, up = np.radians([90 + at(severity, 72, 144, 216, 288, 360) + rng.uniform(-36, 36), degrees_up])
    return np.array([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])


def _is_in_front(points: Points, direction: Points) -> NDArray[np.bool_]:
    from advshape.geometry.visibility import depths_behind  # Numba is slow to import, and `list` needs only names.

    return depths_behind(points, direction[None], _PIXELS)[0] < _DEPTH
