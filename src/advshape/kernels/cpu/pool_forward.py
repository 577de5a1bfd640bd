"""The pooled MLP's forward pass, one group at a time so that its activations never leave the cache.

The first layer is split into a term for each point less a term for each centre. Padding is left
out of groups, since a repeated point can't change a maximum.
"""

from typing import Any, NamedTuple

import numpy as np

from advshape.compiled import helper, inlined, kernel
from advshape.kernels.cpu.lanes import fma, greater_bits, load, maximum, splat, store
from advshape.kernels.cpu.matrices import ROWS, TILE, Matrix, copy_rows, scratch
from advshape.kernels.cpu.products import dense_layer, pooled_layer
from advshape.kernels.cpu.vector_ir import WIDTH


class Cloud(NamedTuple):
    xyz: Matrix
    features: Matrix
    centres: Matrix
    members: Matrix
    counts: Matrix


class ForwardWeights(NamedTuple):
    """Biases are [1, outputs] and `position` is [3, outputs], in float32. The rest are panels."""

    position: Matrix
    feature: Matrix
    first_bias: Matrix
    middle: Matrix
    middle_bias: Matrix
    last: Matrix


class Trace(NamedTuple):
    """What the backward pass needs."""

    winners: Matrix
    """[groups, outputs]: the member that gave each maximum."""
    first_active: Matrix
    middle_active: Matrix
    """[groups, members, words] with a bit for each unit that its ReLU let through; empty if no gradient is wanted."""


@inlined
def position_term(xyz: Matrix, point: int, position: Matrix, column: int) -> Any:
    term = splat(xyz[point, 0]) * load(position, 0, column)
    term = fma(splat(xyz[point, 1]), load(position, 1, column), term)
    return fma(splat(xyz[point, 2]), load(position, 2, column), term)


@kernel
def point_terms(cloud: Cloud, weights: ForwardWeights) -> Matrix:
    """The first layer's [points, outputs] before any centre is subtracted."""
    points, inputs, outputs = len(cloud.xyz), cloud.features.shape[1], weights.position.shape[1]
    features, terms = scratch(points, inputs, weights.middle), scratch(points, outputs, weights.position)
    copy_rows(cloud.features, points, inputs, features)
    dense_layer(features, points, weights.feature, weights.first_bias, -np.inf, terms)
    for point in range(points):
        for column in range(0, outputs, WIDTH):
            term = position_term(cloud.xyz, point, weights.position, column)
            store(terms, point, column, load(terms, point, column) + term)
    return terms


@helper
def first_layer(
    terms: Matrix, points: Matrix, count: int, centres: Matrix, group: int, position: Matrix, out: Matrix
) -> None:
    """Activations of the first `count` of `points`; the last is repeated to fill the final tile."""
    for column in range(0, position.shape[1], WIDTH):
        centre = position_term(centres, group, position, column)
        for row in range(-(-count // TILE) * TILE):
            store(out, row, column, maximum(load(terms, points[min(row, count - 1)], column) - centre, splat(0)))


@helper
def _note_active(rows: Matrix, count: int, active: Matrix) -> None:
    for row in range(count):
        for word in range(active.shape[1]):
            active[row, word] = greater_bits(load(rows, row, word * WIDTH), splat(0))


@kernel
def forward(cloud: Cloud, weights: ForwardWeights, part: int, parts: int, pooled: Matrix, trace: Trace) -> None:
    """Fill one of `parts` of `pooled` [groups, outputs] and of `trace`."""
    terms, size = point_terms(cloud, weights), cloud.members.shape[1]
    first = scratch(size, weights.first_bias.shape[1], weights.middle)
    middle = scratch(size, weights.middle_bias.shape[1], weights.middle)
    spare = scratch(ROWS, pooled.shape[1], weights.position)
    for group in range(part, len(cloud.centres), parts):
        count = cloud.counts[group]
        first_layer(terms, cloud.members[group], count, cloud.centres, group, weights.position, first)
        dense_layer(first, count, weights.middle, weights.middle_bias, 0.0, middle)
        pooled_layer(middle, count, weights.last, spare, group, pooled, trace.winners)
        if len(trace.first_active):
            _note_active(first, count, trace.first_active[group])
            _note_active(middle, count, trace.middle_active[group])
