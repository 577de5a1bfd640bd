"""DGCNN's graph: the best-scoring columns of each row, and maxima over neighbours."""

import numpy as np

from advshape.compiled import kernel
from advshape.kernels.cpu.lanes import greater_bits, load, lowest_bit, maximum, splat, store, where_greater
from advshape.kernels.cpu.matrices import Matrix
from advshape.kernels.cpu.vector_ir import WIDTH


@kernel
def highest_in_rows(scores: Matrix, found: Matrix) -> None:
    """Fill each row of `found` with the columns of that row's highest scores."""
    best, last = np.empty(found.shape[1], np.float32), found.shape[1] - 1
    for row in range(len(found)):
        for slot in range(len(best)):
            best[slot], found[row, slot] = -np.inf, 0
        for start in range(0, scores.shape[1], WIDTH):
            block = load(scores, row, start)
            higher = greater_bits(block, splat(best[last]))
            while higher:
                column, slot = start + lowest_bit(higher), last
                while slot > 0 and best[slot - 1] < scores[row, column]:
                    best[slot], found[row, slot] = best[slot - 1], found[row, slot - 1]
                    slot -= 1
                best[slot], found[row, slot] = scores[row, column], column
                higher &= (higher - np.uint64(1)) & greater_bits(block, splat(best[last]))


@kernel
def max_over_neighbours(values: Matrix, neighbours: Matrix, pooled: Matrix, winners: Matrix) -> None:
    for point in range(len(neighbours)):
        for column in range(0, values.shape[1], WIDTH):
            best, winner = splat(-np.inf), splat(0)
            for slot in range(neighbours.shape[1]):
                other = neighbours[point, slot]
                value = load(values, other, column)
                winner, best = where_greater(value, best, splat(other), winner), maximum(value, best)
            store(pooled, point, column, best)
            store(winners, point, column, winner)


@kernel
def add_to_winners(upstream: Matrix, winners: Matrix, d_values: Matrix) -> None:
    for point in range(len(upstream)):
        for channel in range(upstream.shape[1]):
            d_values[int(winners[point, channel]), channel] += upstream[point, channel]
