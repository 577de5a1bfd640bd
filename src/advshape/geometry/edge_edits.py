"""Edge collapses and flips on a watertight mesh, which keep it watertight and close to where it was.

Half-edge h = 3 * face + corner runs from `tails[h]` to the face's next corner. `twins[h]` runs the
other way in the neighbouring face. A removed face has tails of -1.
"""

from advshape.compiled import helper, inlined, kernel
from advshape.geometry.mesh import Floats, Indices
from advshape.geometry.vectors import Vector, cross, dot, minus, normalised, row

_FAIR_SHAPE = 0.3
"""An edit may leave a triangle worse than this only if there was one as bad before."""


@inlined
def _next(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


@inlined
def _before(edge: int) -> int:
    return edge + 2 if edge % 3 == 0 else edge - 1


@inlined
def _join(twins: Indices, one: int, other: int) -> None:
    twins[one], twins[other] = other, one


@helper
def _triangle(a: Vector, b: Vector, c: Vector) -> tuple[Vector, float]:
    """Its normal, and its shape: 1 when equilateral, 0 when flat."""
    ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
    normal = cross(ab, bc)
    return normalised(normal), 3.464 * dot(normal, normal) ** 0.5 / (dot(ab, ab) + dot(bc, bc) + dot(ca, ca) + 1e-30)


@helper
def _mean_squared_error(quadrics: Floats, a: int, b: int, place: Vector) -> float:
    """From `place` to the planes of the original faces that vertices a and b stand for, weighted by area."""
    point, error = (place[0], place[1], place[2], 1.0), 0.0
    for i in range(4):
        for j in range(4):
            error += point[i] * point[j] * (quadrics[a, i, j] + quadrics[b, i, j])
    area = 1e-30
    for i in range(3):
        area += quadrics[a, i, i] + quadrics[b, i, i]
    return error / area


@helper
def _shared_neighbours(tails: Indices, twins: Indices, one: int, other: int) -> int:
    """How many vertices are joined both to the tail of `one` and to the tail of `other`."""
    shared, outer = 0, one
    while True:
        inner = other
        while True:
            shared += tails[_next(outer)] == tails[_next(inner)]
            inner = twins[_before(inner)]
            if inner == other:
                break
        outer = twins[_before(outer)]
        if outer == one:
            return shared


@helper
def _may_move(points: Floats, tails: Indices, twins: Indices, edge: int, place: Vector, longest: float) -> bool:
    """Whether the faces around the edge's tail, except the two on the edge, stay sound with it at `place`."""
    old_place, worst_before, worst_after = row(points, tails[edge]), 1.0, 1.0
    spoke = edge
    while True:
        b, c = row(points, tails[_next(spoke)]), row(points, tails[_before(spoke)])
        old_normal, old_shape = _triangle(old_place, b, c)
        worst_before, following = min(worst_before, old_shape), twins[_before(spoke)]
        if spoke != edge and following != edge:
            normal, shape = _triangle(place, b, c)
            worst_after = min(worst_after, shape)
            if dot(normal, old_normal) < 0.6 or dot(minus(b, place), minus(b, place)) > longest**2:
                return False
        spoke = following
        if spoke == edge:
            return worst_after >= min(worst_before, _FAIR_SHAPE)


@kernel
def collapse_edges(
    points: Floats, tails: Indices, twins: Indices, quadrics: Floats, shortest: float, longest: float, tolerance: float
) -> None:
    """Merge the ends of edges below `shortest`, at whichever of the ends and the middle fits the surface best."""
    for edge in range(len(tails)):
        twin = twins[edge]
        if tails[edge] < 0 or twin < edge:
            continue
        a, b = tails[edge], tails[twin]
        start, end = row(points, a), row(points, b)
        if dot(minus(start, end), minus(start, end)) >= shortest**2:
            continue
        place = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2, (start[2] + end[2]) / 2
        error = _mean_squared_error(quadrics, a, b, place) - 1e-4 * tolerance**2
        for option in (start, end):
            option_error = _mean_squared_error(quadrics, a, b, option)
            if option_error < error:
                place, error = option, option_error
        if error > tolerance**2 or _shared_neighbours(tails, twins, edge, twin) != 2:
            continue
        if not (
            _may_move(points, tails, twins, edge, place, longest)
            and _may_move(points, tails, twins, twin, place, longest)
        ):
            continue
        spoke = twin
        while tails[spoke] == b:
            tails[spoke], spoke = a, twins[_before(spoke)]
        for side in (edge, twin):
            _join(twins, twins[_next(side)], twins[_before(side)])
            tails[side] = tails[_next(side)] = tails[_before(side)] = -1
        points[a, 0], points[a, 1], points[a, 2] = place
        for i in range(4):
            for j in range(4):
                quadrics[a, i, j] += quadrics[b, i, j]


@kernel
def flip_edges(points: Floats, tails: Indices, twins: Indices, tolerance: float) -> None:
    """Swap the diagonal of each pair of faces where that improves the worse one and barely moves the surface."""
    for edge in range(len(tails)):
        twin = twins[edge]
        if tails[edge] < 0 or twin < edge:
            continue
        left, right = _before(edge), _before(twin)
        a, b, c, d = (
            row(points, tails[edge]),
            row(points, tails[twin]),
            row(points, tails[left]),
            row(points, tails[right]),
        )
        (normal, shape), (other_normal, other_shape) = _triangle(d, c, a), _triangle(c, d, b)
        if min(shape, other_shape) <= 1.05 * min(_triangle(a, b, c)[1], _triangle(b, a, d)[1]):
            continue
        across = normalised(cross(minus(b, a), minus(c, d)))
        if dot(normal, other_normal) < 0.3 or dot(normal, across) <= 0 or abs(dot(across, minus(c, a))) > tolerance:
            continue
        spoke = twins[_before(left)]
        while spoke != left and tails[_next(spoke)] != tails[right]:
            spoke = twins[_before(spoke)]
        if spoke != left:
            continue
        from_b, from_c, from_a, from_d = twins[_next(edge)], twins[left], twins[_next(twin)], twins[right]
        corner_a, corner_b, corner_c, corner_d = tails[edge], tails[twin], tails[left], tails[right]
        tails[edge], tails[_next(edge)], tails[left] = corner_d, corner_c, corner_a
        tails[twin], tails[_next(twin)], tails[right] = corner_c, corner_d, corner_b
        _join(twins, _next(edge), from_c)
        _join(twins, left, from_a)
        _join(twins, _next(twin), from_d)
        _join(twins, right, from_b)
