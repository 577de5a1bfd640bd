"""The pooled MLP's forward pass, one group at a time so that its activations never leave the cache.

The first layer is split into a term for each point less a term for each centre. Padding is left
out of groups, since a repeated point can't change a maximum.
"""

from typing import Any, NamedTuple

import numpy as np

from advshape.compiled import helper, inlined, kernel, spliced
from advshape.kernels.cpu.lanes import fma, greater_bits, load, maximum, splat, store
from advshape.kernels.cpu.matrices import ROWS, TILE, Matrix, copy_rows, scratch
from advshape.kernels.cpu.products import Panels, dense_layer, pooled_layer
from advshape.kernels.cpu.vector_ir import WIDTH


class Cloud(NamedTuple):
    xyz: Matrix
    features: Matrix
    centres: Matrix
    members: Matrix
    counts: Matrix


class InputGradients(NamedTuple):
    """Of a `Cloud`. `features` has room for whole tiles."""

    xyz: Matrix
    features: Matrix
    centres: Matrix


class ForwardWeights(NamedTuple):
    """Biases are [1, outputs] and `position` is [3, outputs], in float32."""

    position: Matrix
    feature: Panels
    first_bias: Matrix
    middle: Panels
    middle_bias: Matrix
    last: Panels
    last_bias: Matrix
    floor: float
    """Of the maxima: 0 for a ReLU, or minus infinity."""


class Trace(NamedTuple):
    """The result, [groups, outputs], and what the backward pass needs."""

    pooled: Matrix
    winners: Matrix
    """[groups, outputs]: the member that gave each maximum."""
    first_active: Matrix
    middle_active: Matrix
    """[groups, words, members] with a bit for each unit that its ReLU let through; empty if no gradient is wanted."""


@inlined
def position_term(xyz: Matrix, point: int, position: Matrix, column: int) -> Any:
    term = splat(xyz[point, 0]) * load(position, 0, column)
    term = fma(splat(xyz[point, 1]), load(position, 1, column), term)
    return fma(splat(xyz[point, 2]), load(position, 2, column), term)


@helper
def add_positions(xyz: Matrix, position: Matrix, source: Matrix, stride: int, terms: Matrix) -> None:
    """Each point's term is that of its position, plus row `stride * point` of `source`."""
    for column in range(0, position.shape[1], WIDTH):
        for point in range(len(xyz)):
            term = position_term(xyz, point, position, column)
            store(terms, point, column, load(source, stride * point, column) + term)


@spliced
def point_terms(cloud: Cloud, weights: ForwardWeights) -> Matrix:
    """The first layer's [points, outputs] before any centre is subtracted."""
    points, inputs = cloud.features.shape
    terms = scratch(points, weights.position.shape[1], weights.position)
    if inputs:
        features = scratch(points, inputs, weights.feature)
        copy_rows(cloud.features, points, inputs, features)
        dense_layer(features, points, weights.feature, weights.first_bias, -np.inf, terms)
    add_positions(cloud.xyz, weights.position, terms if inputs else weights.first_bias, 1 if inputs else 0, terms)
    return terms


@helper
def first_layer(
    terms: Matrix, points: Matrix, line: int, count: int, centres: Matrix, group: int, position: Matrix, out: Matrix
) -> None:
    """Activations of the first `count` of `points[line]`; the last is repeated to fill the final tile."""
    for column in range(0, position.shape[1], WIDTH):
        centre = position_term(centres, group, position, column)
        for row in range(count):
            store(out, row, column, maximum(load(terms, points[line, row], column) - centre, splat(0)))
        for row in range(count, -(-count // TILE) * TILE):
            store(out, row, column, load(out, count - 1, column))


@helper
def _note_active(rows: Matrix, count: int, active: Matrix, group: int) -> None:
    for word in range(active.shape[1]):
        for row in range(count):
            active[group, word, row] = greater_bits(load(rows, row, word * WIDTH), splat(0))


@kernel
def forward(cloud: Cloud, weights: ForwardWeights, part: int, parts: int, trace: Trace) -> None:
    """Fill one of `parts` of `trace`."""
    # Unpacked here, because each look into a tuple and each view of an array counts references.
    _, _, centres, members, counts = cloud
    position, _, _, middle_panels, middle_bias, last, last_bias, floor = weights
    pooled, winners, first_active, middle_active = trace
    terms, spare = point_terms(cloud, weights), scratch(ROWS, pooled.shape[1], position)
    first = scratch(members.shape[1], position.shape[1], middle_panels)
    middle = scratch(members.shape[1], middle_bias.shape[1], last)
    for group in range(part, len(centres), parts):
        count = counts[group]
        first_layer(terms, members, group, count, centres, group, position, first)
        _note_active(first, count, first_active, group)
        dense_layer(first, count, middle_panels, middle_bias, 0.0, middle)
        _note_active(middle, count, middle_active, group)
        pooled_layer(middle, count, last, spare, group, pooled, winners)
        for column in range(0, pooled.shape[1], WIDTH):
            shifted = load(pooled, group, column) + load(last_bias, 0, column)
            store(pooled, group, column, maximum(splat(floor), shifted))
