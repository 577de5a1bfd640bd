"""Notices when more steps no longer help."""

import numpy as np

_ROUND = 50
_NEARLY_SAFE = 0.6
"""A shortfall, in standard deviations of the margin, below which distance is what is being improved."""
_HOPELESS = 5.0
"""Nearer than this, a slow approach gets all the steps, since the last ones often decide it."""
_DISTANCE_PER_SHORTFALL = 0.13
"""The share by which the distance typically grows for each standard deviation of safety."""
_LEAST_GAIN_PER_ROUND, _LEAST_APPROACH_PER_ROUND = 0.013, 0.05
_DISTANCE_PER_ROUND_OF_PATIENCE = 0.004
"""A large deformation has more to gain, so a lull must last longer to end its search."""


class Plateau:
    """Compares means over rounds of steps, since single steps are too noisy."""

    def __init__(self, patience: int = 1) -> None:
        self._patience = patience
        self._steps: list[tuple[float, float]] = []
        self._rounds: list[np.ndarray] = []
        self.is_far_from_safe = True

    def reached(self, shortfall: float, distance: float) -> bool:
        """Called at each step. After a True, it takes at least three more rounds to say so again."""
        self._steps.append((shortfall, np.log(distance)))
        if len(self._steps) < _ROUND:
            return False
        self._rounds.append(np.mean(self._steps, 0))
        self._steps.clear()
        shortfalls, log_distances = np.transpose(self._rounds)
        self.is_far_from_safe = shortfalls[-1] > _NEARLY_SAFE
        if self.is_far_from_safe:
            flat = shortfalls[-1] > _HOPELESS and _is_flat(shortfalls, 4 * self._patience, _LEAST_APPROACH_PER_ROUND)
        else:
            cost = log_distances + _DISTANCE_PER_SHORTFALL * shortfalls
            lull = int(np.clip(np.exp(log_distances[-1]) / _DISTANCE_PER_ROUND_OF_PATIENCE, 2, 6))
            flat = _is_flat(cost[shortfalls <= _NEARLY_SAFE], lull * self._patience, _LEAST_GAIN_PER_ROUND)
        if flat:
            self._rounds.clear()
        return flat


def _is_flat(values: np.ndarray, rounds: int, least_fall: float) -> bool:
    return len(values) > rounds and bool(values[-1 - rounds] - values[-1] < rounds * least_fall)
