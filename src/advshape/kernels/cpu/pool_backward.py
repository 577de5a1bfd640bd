"""The pooled MLP's backward pass. Only members that won a maximum get gradient, so only they are visited."""

from typing import Any, NamedTuple

import numpy as np

from advshape.compiled import helper, inlined, kernel
from advshape.kernels.cpu.ball_edge import slide_along_ball
from advshape.kernels.cpu.lanes import fma, load, splat, store, total, where_set
from advshape.kernels.cpu.matrices import Matrix, copy_rows, scratch
from advshape.kernels.cpu.pool_forward import (
    Cloud,
    ForwardWeights,
    Trace,
    first_layer,
    point_terms,
)
from advshape.kernels.cpu.products import add_outer_products, dense_layer
from advshape.kernels.cpu.vector_ir import WIDTH

_CHANNELS, _ROWS, _MEMBERS, _POINTS, _ROW_OF_MEMBER, _LISTS = range(6)


class BackwardWeights(NamedTuple):
    """`feature` and `middle` are panels of the transposed weights; `last` is a matrix of [outputs, inputs]."""

    feature: Matrix
    middle: Matrix
    last: Matrix


class InputGradients(NamedTuple):
    """`features` has room for whole tiles."""

    xyz: Matrix
    features: Matrix
    centres: Matrix


WeightGradients = ForwardWeights
"""Sums that the kernels add to, as plain matrices; all are empty when the weights are frozen."""


@helper
def _find_winners(upstream: Matrix, winners: Matrix, members: Matrix, lists: Matrix) -> tuple[int, int]:
    """Fill `lists` with the live channels, each one's row, and each row's member and point. Returns both counts.

    Written without branches: whether a channel is live is too random to predict.
    """
    channels, rows, points, row_of_member = lists[_CHANNELS], lists[_ROWS], lists[_POINTS], lists[_ROW_OF_MEMBER]
    live = count = 0
    for channel in range(len(upstream)):
        channels[live] = channel
        live += upstream[channel] != 0
    for member in range(len(members)):
        row_of_member[member] = 0
    for item in range(live):
        row_of_member[int(winners[channels[item]])] = 1
    for member in range(len(members)):
        won = row_of_member[member]
        points[count], lists[_MEMBERS, count], row_of_member[member] = members[member], member, count
        count += won
    for item in range(live):
        rows[item] = row_of_member[int(winners[channels[item]])]
    return live, count


@helper
def _add_scaled_rows(
    scales: Matrix, channels: Matrix, live: int, source: Matrix, source_rows: Matrix, out: Matrix, out_rows: Matrix
) -> None:
    """The sparse stand-in for a product with the last layer."""
    for item in range(live):
        scale, origin, row = splat(scales[channels[item]]), source_rows[item], out_rows[item]
        for column in range(0, out.shape[1], WIDTH):
            store(out, row, column, fma(scale, load(source, origin, column), load(out, row, column)))


@inlined
def _through_relu(gradient: Matrix, row: int, column: int, active: Matrix, members: Matrix) -> Any:
    return where_set(active[members[row], column // WIDTH], load(gradient, row, column))


@helper
def _move_through_relu(gradient: Matrix, count: int, active: Matrix, members: Matrix, out: Matrix) -> None:
    """Leaves `gradient` at zero for the next group."""
    for row in range(count):
        for column in range(0, gradient.shape[1], WIDTH):
            store(out, row, column, _through_relu(gradient, row, column, active, members))
            store(gradient, row, column, splat(0))


@helper
def _scatter_through_relu(
    gradient: Matrix, count: int, active: Matrix, lists: Matrix, d_terms: Matrix, d_centre_terms: Matrix, group: int
) -> None:
    """Each row goes to its point's term, and their sum is taken from the centre's."""
    members, points = lists[_MEMBERS], lists[_POINTS]
    for column in range(0, gradient.shape[1], WIDTH):
        sums = splat(0)
        for row in range(count):
            passed = _through_relu(gradient, row, column, active, members)
            store(gradient, row, column, passed)
            store(d_terms, points[row], column, load(d_terms, points[row], column) + passed)
            sums = sums - passed
        store(d_centre_terms, group, column, sums)


@helper
def _add_row_sum(rows: Matrix, count: int, out: Matrix) -> None:
    for column in range(0, out.shape[1], WIDTH):
        sums = load(out, 0, column)
        for row in range(count):
            sums = sums + load(rows, row, column)
        store(out, 0, column, sums)


@helper
def _through_position(d_terms: Matrix, xyz: Matrix, position: Matrix, d_xyz: Matrix, d_position: Matrix) -> None:
    for point in range(len(xyz)):
        for axis in range(3):
            sums = splat(0)
            for column in range(0, position.shape[1], WIDTH):
                term = load(d_terms, point, column)
                sums = fma(term, load(position, axis, column), sums)
                if len(d_position):
                    store(d_position, axis, column, fma(splat(xyz[point, axis]), term, load(d_position, axis, column)))
            d_xyz[point, axis] += total(sums)


@kernel
def through_groups(
    cloud: Cloud,
    weights: ForwardWeights,
    transposed: BackwardWeights,
    d_weights: WeightGradients,
    trace: Trace,
    upstream: Matrix,
    radius: float,
    half: int,
    d_xyz: Matrix,
    d_centres: Matrix,
    d_centre_terms: Matrix,
) -> Matrix:
    """The gradient of the points' terms, from the even or the odd groups. A `radius` turns on `slide_along_ball`."""
    (groups, size), points, training = cloud.members.shape, len(cloud.xyz), len(d_weights.last) > 0
    floats, operands = weights.position, weights.middle
    width, middle_width = floats.shape[1], weights.middle_bias.shape[1]
    terms = point_terms(cloud, weights) if training else floats
    first, d_first = scratch(size, width, operands), scratch(size, width, floats)
    middle, d_middle = scratch(size, middle_width, operands), scratch(size, middle_width, operands)
    sums, widened = scratch(size, middle_width, floats), scratch(size, middle_width, floats)
    d_terms, no_bias = scratch(points, width, floats), np.zeros((1, width), np.float32)
    lists = np.zeros((_LISTS, max(size, upstream.shape[1]) + 1), np.int64)
    channels, rows, winning_points = lists[_CHANNELS], lists[_ROWS], lists[_POINTS]

    for group in range(half, groups, 2):
        live, count = _find_winners(upstream[group], trace.winners[group], cloud.members[group], lists)
        _add_scaled_rows(upstream[group], channels, live, transposed.last, channels, sums, rows)
        _move_through_relu(sums, count, trace.middle_active[group], lists[_MEMBERS], d_middle)
        dense_layer(d_middle, count, transposed.middle, no_bias, -np.inf, d_first)
        _scatter_through_relu(d_first, count, trace.first_active[group], lists, d_terms, d_centre_terms, group)
        if radius:
            slide_along_ball(cloud, group, radius, winning_points[:count], d_first, floats, d_xyz, d_centres)
        if training:
            first_layer(terms, winning_points, count, cloud.centres, group, floats, first)
            dense_layer(first, count, weights.middle, weights.middle_bias, 0.0, middle)
            _add_scaled_rows(upstream[group], channels, live, middle, rows, d_weights.last, channels)
            copy_rows(d_middle, count, middle_width, widened)
            add_outer_products(widened, first, count, d_weights.middle)
            _add_row_sum(widened, count, d_weights.middle_bias)
    return d_terms


@kernel
def through_terms(
    cloud: Cloud,
    weights: ForwardWeights,
    transposed: BackwardWeights,
    d_weights: WeightGradients,
    d_terms: Matrix,
    d_centre_terms: Matrix,
    d_inputs: InputGradients,
) -> None:
    """From the first layer's terms to its inputs and weights."""
    (points, inputs), width, floats = cloud.features.shape, d_terms.shape[1], weights.position
    _through_position(d_terms, cloud.xyz, floats, d_inputs.xyz, d_weights.position)
    _through_position(d_centre_terms, cloud.centres, floats, d_inputs.centres, d_weights.position)
    if inputs:
        rounded = scratch(points, width, weights.middle)
        copy_rows(d_terms, points, width, rounded)
        dense_layer(rounded, points, transposed.feature, np.zeros((1, inputs), np.float32), -np.inf, d_inputs.features)
    if len(d_weights.last):
        add_outer_products(d_terms, cloud.features, points, d_weights.feature)
        _add_row_sum(d_terms, points, d_weights.first_bias)
