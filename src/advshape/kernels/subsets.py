"""Many random subsets at once. Drawing them one by one is too slow to feed a GPU."""

import numpy as np
from numpy.typing import NDArray

from advshape.compiled import kernel


def subsets(size: int, count: int, draws: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """[draws, count] random indices below `size`. A row repeats them only when there are too few."""
    shares = rng.random((draws, min(size, count)))
    drawn = np.empty(shares.shape, np.int64)
    _shuffle_heads(np.arange(size), shares, drawn)
    return drawn if size >= count else drawn[:, np.arange(count) % size]


@kernel
def _shuffle_heads(order: NDArray[np.int64], shares: NDArray[np.float64], heads: NDArray[np.int64]) -> None:
    """For each row of random `shares`, the first steps of a Fisher-Yates shuffle."""
    for draw in range(shares.shape[0]):
        for place in range(shares.shape[1]):
            other = place + int(shares[draw, place] * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            heads[draw, place] = order[place]
