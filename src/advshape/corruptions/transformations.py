"""Corruptions that move the whole shape smoothly."""

from collections.abc import Callable
from functools import cache

import numpy as np

from advshape.corruptions.severity import Points, at
from advshape.geometry.axes import turns

_LATTICE = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5, dtype=np.float32)] * 3), -1).reshape(-1, 3)
_RADIUS = 0.5
"""Of the radial basis functions: the default of PyGeM, with which the published files were made."""


def rotation(points: Points, severity: int, rng: np.random.Generator) -> Points:
    degrees = _either_way(at(severity, 2.5, 5, 7.5, 10, 15), 2.5, 3, rng)
    x, y, z = (np.roll(turn, axis + 1, (0, 1)) for axis, turn in enumerate(turns(np.radians(degrees))))
    return points @ (x @ z @ y)


def shear(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """Heights stay as they are."""
    a, b, c, d = _either_way(at(severity, 0.05, 0.1, 0.15, 0.2, 0.25), 0.05, 4, rng)
    return points @ np.array([[1, a, 0], [b, 1, 0], [c, d, 1]], points.dtype)


def free_form(points: Points, severity: int, rng: np.random.Generator) -> Points:
    """Sederberg and Parry (1986), on 5 × 5 × 5 controls. They move by a share of the lattice's side, which is 2."""
    reach = 2 * at(severity, 0.1, 0.2, 0.3, 0.4, 0.5)
    controls = rng.uniform(-reach, reach, (5 * 3, 5 * 5)).astype(points.dtype)
    t = (np.ascontiguousarray(points.T) + 1) / 2
    s = 1 - t
    x, y, z = np.stack([s * s * s * s, 4 * s * s * s * t, 6 * s * s * t * t, 4 * s * t * t * t, t * t * t * t], 1)
    layers = (controls @ (x[:, None] * y).reshape(25, -1)).reshape(5, 3, -1)
    return points + (layers * z[:, None]).sum(0).T


def multiquadric(points: Points, severity: int, rng: np.random.Generator) -> Points:
    return _interpolated(points, severity, rng, _multiquadric)


def inverse_multiquadric(points: Points, severity: int, rng: np.random.Generator) -> Points:
    return _interpolated(points, severity, rng, _inverse_multiquadric)


def _either_way(size: float, spread: float, count: int, rng: np.random.Generator) -> Points:
    return rng.uniform(size - spread, size + spread, count) * rng.choice([-1, 1], count)


def _multiquadric(points: Points) -> Points:
    """[points, lattice]: the root of the squared distance plus the squared radius."""
    squares = points @ (-2 * _LATTICE.T)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += (_LATTICE**2).sum(1) + _RADIUS**2
    return np.sqrt(squares, out=squares)


def _inverse_multiquadric(points: Points) -> Points:
    return 1 / _multiquadric(points)


def _interpolated(points: Points, severity: int, rng: np.random.Generator, basis: Callable[[Points], Points]) -> Points:
    """Each node of the lattice moves equally far in a random direction, and space follows."""
    around, down = rng.uniform(-np.pi, np.pi, (2, len(_LATTICE)))
    directions = np.stack([np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)], 1)
    weights = (_solver(basis) @ directions * at(severity, 0.025, 0.05, 0.075, 0.1, 0.125)).astype(points.dtype)
    return points + basis(points) @ weights[:-4] + points @ weights[-4:-1] + weights[-1]


@cache
def _solver(basis: Callable[[Points], Points]) -> Points:
    """From the nodes' shifts to the weights of the basis functions and of an affine map."""
    nodes = _LATTICE.astype(float)
    affine = np.column_stack([nodes, np.ones(len(nodes))])
    return np.linalg.inv(np.block([[basis(nodes), affine], [affine.T, np.zeros((4, 4))]]))[:, : len(nodes)]
