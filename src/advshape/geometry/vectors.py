"""Three-vectors as tuples, which Numba keeps in registers."""

from advshape.compiled import inlined
from advshape.geometry.mesh import Floats

Vector = tuple[float, float, float]


@inlined
def row(points: Floats, index: int) -> Vector:
    return points[index, 0], points[index, 1], points[index, 2]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def normalised(a: Vector) -> Vector:
    scale = 1 / (dot(a, a) ** 0.5 + 1e-30)
    return a[0] * scale, a[1] * scale, a[2] * scale
