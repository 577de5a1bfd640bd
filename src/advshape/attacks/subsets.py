"""Many random subsets at once. Drawing them one by one is too slow to feed a GPU."""

import numpy as np

from advshape.compiled import kernel
from advshape.geometry.mesh import Floats, Indices


def many_subsets(size: int, count: int, draws: int, rng: np.random.Generator) -> Indices:
    """[draws, count] random indices below `size`. A row repeats them only when there are too few."""
    luck = rng.random((draws, min(size, count)))
    _shuffle_heads(np.arange(size), luck, drawn := np.empty(luck.shape, np.int64))
    return drawn if size >= count else drawn[:, np.arange(count) % size]


@kernel
def _shuffle_heads(order: Indices, luck: Floats, heads: Indices) -> None:
    """For each row of `luck`, the first steps of a Fisher-Yates shuffle."""
    for draw in range(luck.shape[0]):
        for place in range(luck.shape[1]):
            other = place + int(luck[draw, place] * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            heads[draw, place] = order[place]
