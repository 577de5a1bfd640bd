"""Sample shapes, built in code. Each is named for its ModelNet40 class, Z up, and a soup of overlapping parts."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from advshape.geometry.mesh import Mesh
from advshape.geometry.shape import Shape

_BOX_SIDES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
Span = tuple[float, float]


def _quads(vertices: np.ndarray, quads: np.ndarray) -> Mesh:
    return Mesh(vertices, quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3))


def _box(x: Span, y: Span, z: Span) -> Mesh:
    return _quads(np.array(list(product(x, y, z)), float), _BOX_SIDES)


def _turned(profile: Sequence[Span], segments: int = 64) -> Mesh:
    """A solid of revolution about Z, from (radius, height) pairs that start and end on the axis."""
    (radius, height), angle = np.array(profile, float).T[..., None], np.arange(segments) * 2 * np.pi / segments
    vertices = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height), -1)
    ring = np.arange(vertices.size // 3).reshape(-1, segments)
    onward = np.roll(ring, -1, 1)
    quads = np.stack([ring[:-1], onward[:-1], onward[1:], ring[1:]], -1).reshape(-1, 4)
    return _quads(vertices.reshape(-1, 3) + 0.0, quads).canonical()


def _legs(x: float, y: float, width: float, height: float) -> list[Mesh]:
    return [_box((a, a + width), (b, b + width), (0, height)) for a, b in product((0, x - width), (0, y - width))]


def _chair() -> list[Mesh]:
    posts = [_box((x, x + 4.5), (41.5, 46), (44, 90)) for x in (0, 40.5)]
    return [*_legs(45, 46, 4.5, 44), _box((0, 45), (0, 46), (41, 47)), *posts, _box((0, 45), (42, 46), (60, 92))]


def _table() -> list[Mesh]:
    return [*_legs(130, 75, 7, 70), _box((-6, 136), (-6, 81), (68, 74))]


def _sofa() -> list[Mesh]:
    arms = [_box((x, x + 20), (0, 88), (6, 62)) for x in (0, 180)]
    return [*_legs(200, 88, 10, 8), _box((0, 200), (0, 88), (6, 42)), _box((0, 200), (64, 88), (6, 84)), *arms]


def _monitor() -> list[Mesh]:
    return [_box((-28, 28), (-2, 1.5), (11, 46)), _box((-3, 3), (1, 4), (0, 30)), _box((-12, 12), (-8, 10), (0, 2))]


def _bottle() -> list[Mesh]:
    shoulder = [(2.55 + 1.25 * np.cos(t), 17 + 5.5 * t / np.pi) for t in np.linspace(0, np.pi, 12)]
    return [_turned([(0, 0), (3.8, 0), *shoulder, (1.3, 28), (1.55, 28), (1.55, 30), (0, 30)])]


def _bowl() -> list[Mesh]:
    outside = [(10 * np.sin(t), 9.2 * (np.cos(0.4) - np.cos(t))) for t in np.linspace(0.4, 1.45, 14)]
    return [_turned([(0, 0), *outside, *((r - 0.45, 0.95 * z + 0.4) for r, z in outside[::-1]), (0, 0.4)])]


def _cup() -> list[Mesh]:
    ring = _turned([(2.5 + 0.5 * np.cos(t), 0.6 * np.sin(t)) for t in np.linspace(0, 2 * np.pi, 13)], 32)
    handle = ring.with_vertices(ring.vertices[:, [0, 2, 1]] + [4.1, 0, 4.8])
    body = _turned([(0, 0), (4, 0), (4.3, 9.5), (3.85, 9.5), (3.55, 0.6), (0, 0.6)])
    return [body, handle.select(handle.face_centres[:, 0] > 4.1)]


_BUILDERS: dict[str, Callable[[], list[Mesh]]] = {
    "chair": _chair,
    "table": _table,
    "sofa": _sofa,
    "monitor": _monitor,
    "bottle": _bottle,
    "bowl": _bowl,
    "cup": _cup,
}
SAMPLES = tuple(_BUILDERS)


def sample_shape(name: str) -> Shape:
    parts = _BUILDERS[name]()
    starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=True)])
    return Shape(np.concatenate([part.vertices for part in parts]), faces, up="z", name=name)
