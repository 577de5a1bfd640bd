"""Up axes and headings. Inside the package, Z is up."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from advshape.errors import unknown_name

_TO_Z_UP = {
    "x": [[0, 0, -1], [0, 1, 0], [1, 0, 0]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-x": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
    "-y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-z": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
}


def to_z_up(up: str) -> NDArray[np.float64]:
    """The rotation R with z_up = points @ R.T, and so points = z_up @ R."""
    if up not in _TO_Z_UP:
        raise unknown_name("up axis", up, _TO_Z_UP)
    return np.array(_TO_Z_UP[up], float)


def turns(angles: ArrayLike) -> NDArray[np.float32]:
    """[..., 3, 3] rotations about Z, to be applied as points @ turn."""
    cos, sin = np.cos(angles), np.sin(angles)
    zero, one = np.zeros_like(cos), np.ones_like(cos)
    return np.stack([cos, sin, zero, -sin, cos, zero, zero, zero, one], -1, dtype=np.float32).reshape(*cos.shape, 3, 3)


def spread_directions(count: int, lowest: float = -1.0) -> NDArray[np.float64]:
    """[count, 3] unit vectors, spread evenly over the part of the sphere with z above `lowest`."""
    index = np.arange(count)
    z = lowest + (1 - lowest) * (index + 0.5) / count
    angle, radius = index * np.pi * (3 - 5**0.5), np.sqrt(1 - z**2)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), z], -1)


def turned(clouds: NDArray[np.floating], angles: ArrayLike) -> NDArray[np.floating]:
    """Each of [clouds, points, 3], or 6 with normals, turned about Z by its angle."""
    return (clouds.reshape(len(clouds), -1, 3) @ turns(angles)).reshape(clouds.shape)
