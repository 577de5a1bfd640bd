"""The colours of a change, the same in pages and in pictures."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

STOPS = {0.0: (200, 208, 220), 0.3: (247, 200, 80), 0.62: (230, 96, 36), 1.0: (168, 18, 70)}
"""They darken all the way, so that they also read in grey and without red-green vision."""


def colours(shares: ArrayLike) -> NDArray[np.float64]:
    """[..., 3] from 0 to 255, for shares of the scale from 0 to 1."""
    channels = np.array(list(STOPS.values())).T
    return np.stack([np.interp(np.asarray(shares), list(STOPS), channel) for channel in channels], -1)
