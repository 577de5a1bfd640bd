"""The pooled MLP's backward pass. Only members that won a maximum get gradient, so only they are visited."""

from typing import Any, NamedTuple

import numpy as np

from advshape.compiled import helper, inlined, kernel
from advshape.kernels.cpu.ball_edge import slide_along_ball
from advshape.kernels.cpu.lanes import fma, greater_bits, load, lowest_bit, nonzero_bits, splat, store, total, where_set
from advshape.kernels.cpu.matrices import BLOCK, Matrix, copy_rows, scratch, zeros
from advshape.kernels.cpu.pool_forward import Cloud, ForwardWeights, InputGradients, Trace, first_layer, point_terms
from advshape.kernels.cpu.products import Panels, add_outer_products, dense_layer
from advshape.kernels.cpu.vector_ir import WIDTH

_WON, _ROW_OF_MEMBER, _MEMBERS, _POINTS, _LISTS = range(5)


class BackwardWeights(NamedTuple):
    """`feature` and `middle` are of the transposed weights; `last` is a matrix of [outputs, inputs]."""

    position: Matrix
    feature: Panels
    middle: Panels
    last: Matrix
    floor: float


class WeightGradients(NamedTuple):
    """Sums that the kernel adds to. `position` is [3, outputs] and the other weights are [outputs, inputs]."""

    position: Matrix
    feature: Matrix
    first_bias: Matrix
    middle: Matrix
    middle_bias: Matrix
    last: Matrix


class Learning(NamedTuple):
    """In training, the winners' activations are computed again from `weights`."""

    weights: ForwardWeights
    gradients: WeightGradients


@inlined
def _live_channels(upstream: Matrix, pooled: Matrix, floor: float, group: int, start: int) -> np.uint64:
    """Bit i is set where channel `start + i` has a gradient to pass on."""
    bits = np.uint64(0)
    for offset in range(0, BLOCK, WIDTH):
        passed = greater_bits(load(pooled, group, start + offset), splat(floor))
        bits |= (passed & nonzero_bits(load(upstream, group, start + offset))) << np.uint64(offset)
    return bits


@inlined
def _add_scaled_row(scale: float, source: Matrix, origin: Any, out: Matrix, row: Any) -> None:
    column = 0
    while column < out.shape[1]:
        for offset in range(0, BLOCK, WIDTH):
            at = column + offset
            store(out, row, at, fma(splat(scale), load(source, origin, at), load(out, row, at)))
        column += BLOCK


@helper
def _through_last(
    upstream: Matrix, trace: Trace, group: int, last: Matrix, floor: float, sums: Matrix, lists: Matrix
) -> None:
    """The sparse stand-in for a product with the last layer: a row of `sums` for each member. Marks who won."""
    scales, winners, won = upstream[group], trace.winners[group], lists[_WON]
    for start in range(0, upstream.shape[1], BLOCK):
        live = _live_channels(upstream, trace.pooled, floor, group, start)
        while live:
            channel = np.uint64(start + lowest_bit(live))
            member = np.uint64(np.int64(winners[channel]))
            won[member] = 1
            _add_scaled_row(scales[channel], last, channel, sums, member)
            live &= live - np.uint64(1)


@helper
def _list_winners(members: Matrix, group: int, size: int, lists: Matrix) -> Any:
    """Give each winner a row, and clear its mark. Without branches: who won is too random to predict."""
    count = np.uint64(0)
    for member in range(size):
        lists[_POINTS, count], lists[_MEMBERS, count] = members[group, member], member
        lists[_ROW_OF_MEMBER, member] = count
        count += np.uint64(lists[_WON, member])
        lists[_WON, member] = 0
    return np.int64(count)


@helper
def _move_through_relu(sums: Matrix, count: int, active: Matrix, group: int, lists: Matrix, out: Matrix) -> None:
    """Leaves `sums` at zero for the next group."""
    for word in range(active.shape[1]):
        for row in range(count):
            member, column = np.uint64(lists[_MEMBERS, row]), word * WIDTH
            store(out, row, column, where_set(active[group, word, member], load(sums, member, column)))
            store(sums, member, column, splat(0))


@helper
def _scatter_through_relu(
    gradient: Matrix, count: int, active: Matrix, lists: Matrix, d_terms: Matrix, d_centre_terms: Matrix, group: int
) -> None:
    """Each row goes to its point's term, and their sum is taken from the centre's."""
    for word in range(active.shape[1]):
        sums, column = splat(0), word * WIDTH
        for row in range(count):
            point = lists[_POINTS, row]
            passed = where_set(active[group, word, np.uint64(lists[_MEMBERS, row])], load(gradient, row, column))
            store(gradient, row, column, passed)
            store(d_terms, point, column, load(d_terms, point, column) + passed)
            sums = sums - passed
        store(d_centre_terms, group, column, sums)


@helper
def _through_position(d_terms: Matrix, position: Matrix, d_xyz: Matrix) -> None:
    for point in range(len(d_xyz)):
        x = y = z = splat(0)
        for column in range(0, position.shape[1], WIDTH):
            term = load(d_terms, point, column)
            x = fma(term, load(position, 0, column), x)
            y = fma(term, load(position, 1, column), y)
            z = fma(term, load(position, 2, column), z)
        d_xyz[point, 0] += total(x)
        d_xyz[point, 1] += total(y)
        d_xyz[point, 2] += total(z)


@helper
def _add_last_gradient(
    upstream: Matrix, trace: Trace, group: int, floor: float, middle: Matrix, rows: Matrix, d_last: Matrix
) -> None:
    for start in range(0, upstream.shape[1], BLOCK):
        live = _live_channels(upstream, trace.pooled, floor, group, start)
        while live:
            channel = start + lowest_bit(live)
            row = rows[np.int64(trace.winners[group, channel])]
            _add_scaled_row(upstream[group, channel], middle, row, d_last, channel)
            live &= live - np.uint64(1)


@helper
def _add_position_gradient(d_terms: Matrix, xyz: Matrix, d_position: Matrix) -> None:
    for point in range(len(xyz)):
        for axis in range(3):
            _add_scaled_row(xyz[point, axis], d_terms, point, d_position, axis)


@helper
def _add_row_sum(rows: Matrix, count: int, out: Matrix) -> None:
    for column in range(0, out.shape[1], WIDTH):
        sums = load(out, 0, column)
        for row in range(count):
            sums = sums + load(rows, row, column)
        store(out, 0, column, sums)


@kernel
def backward(
    cloud: Cloud,
    transposed: BackwardWeights,
    trace: Trace,
    upstream: Matrix,
    radius: float,
    d_inputs: InputGradients,
    learning: Learning | None,
) -> None:
    """Adds to the gradients of positions and weights, and fills the features'. See `ball_edge` for `radius`."""
    xyz, features, centres, members, counts = cloud
    position, feature_panels, middle_panels, last, floor = transposed
    _, _, first_active, middle_active = trace
    (groups, size), (points, inputs) = members.shape, features.shape
    width, middle_width = position.shape[1], middle_active.shape[1] * WIDTH
    sums, d_middle = scratch(size, middle_width, position), scratch(size, middle_width, middle_panels)
    d_first, d_terms = scratch(size, width, position), scratch(points, width, position)
    d_centre_terms, no_bias = scratch(groups, width, position), zeros(np.float32, 1, width)
    lists = zeros(np.int64, _LISTS, size + 1)
    winning_points = lists[_POINTS]
    if learning is not None:
        weights, d_weights = learning
        terms, widened = point_terms(cloud, weights), scratch(size, middle_width, position)
        first, middle = scratch(size, width, weights.middle), scratch(size, middle_width, weights.last)

    for group in range(groups):
        _through_last(upstream, trace, group, last, floor, sums, lists)
        count = _list_winners(members, group, counts[group], lists)
        _move_through_relu(sums, count, middle_active, group, lists, d_middle)
        dense_layer(d_middle, count, middle_panels, no_bias, -np.inf, d_first)
        _scatter_through_relu(d_first, count, first_active, lists, d_terms, d_centre_terms, group)
        if radius:
            slide_along_ball(cloud, group, radius, winning_points, count, d_first, position, d_inputs)
        if learning is not None:
            first_layer(terms, lists, _POINTS, count, centres, group, position, first)
            dense_layer(first, count, weights.middle, weights.middle_bias, 0.0, middle)
            _add_last_gradient(upstream, trace, group, weights.floor, middle, lists[_ROW_OF_MEMBER], d_weights.last)
            copy_rows(d_middle, count, middle_width, widened)
            add_outer_products(widened, first, count, d_weights.middle)
            _add_row_sum(widened, count, d_weights.middle_bias)

    _through_position(d_terms, position, d_inputs.xyz)
    _through_position(d_centre_terms, position, d_inputs.centres)
    if inputs:
        operands = scratch(points, width, feature_panels)
        copy_rows(d_terms, points, width, operands)
        dense_layer(operands, points, feature_panels, zeros(np.float32, 1, inputs), -np.inf, d_inputs.features)
    if learning is not None:
        _add_position_gradient(d_terms, xyz, d_weights.position)
        _add_position_gradient(d_centre_terms, centres, d_weights.position)
        add_outer_products(d_terms, features, points, d_weights.feature)
        _add_row_sum(d_terms, points, d_weights.first_bias)
