"""Notices when more steps no longer help."""

import numpy as np

from advshape.attacks.surface.tuning import Tuning


class Plateau:
    """Compares means over rounds of steps, since single steps are too noisy."""

    def __init__(self, patience: int, tuning: Tuning) -> None:
        self.is_far_from_safe = True
        self._patience = patience
        self._tuning = tuning
        self._steps: list[tuple[float, float]] = []
        self._rounds: list[np.ndarray] = []

    def reached(self, shortfall: float, distance: float) -> bool:
        """Called at each step. After a True, it takes at least three more rounds to say so again."""
        tuning = self._tuning
        self._steps.append((shortfall, np.log(distance)))
        if len(self._steps) < tuning.round_steps:
            return False
        self._rounds.append(np.mean(self._steps, 0))
        self._steps.clear()
        shortfalls, log_distances = np.transpose(self._rounds)
        self.is_far_from_safe = shortfalls[-1] > tuning.nearly_safe
        if self.is_far_from_safe:
            flat = shortfalls[-1] > tuning.hopeless and _is_flat(shortfalls, 4 * self._patience, tuning.least_approach)
        else:
            cost = log_distances + tuning.distance_per_shortfall * shortfalls
            lull = int(np.clip(np.exp(log_distances[-1]) / tuning.distance_per_round_of_patience, 2, 6))
            flat = _is_flat(cost[shortfalls <= tuning.nearly_safe], lull * self._patience, tuning.least_gain)
        if flat:
            self._rounds.clear()
        return flat


def _is_flat(values: np.ndarray, rounds: int, least_fall: float) -> bool:
    return len(values) > rounds and bool(values[-1 - rounds] - values[-1] < rounds * least_fall)
