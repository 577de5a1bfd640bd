"""An object that leans, as on an uneven floor or under a hand-held scanner."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from advshape.sensing.conditions import Posed, Poses


@dataclass(frozen=True)
class Tilted(Posed):
    """By any angle up to `degrees`, toward any side."""

    degrees: float

    def poses(self, count: int, rng: np.random.Generator) -> Poses | None:
        upright = self.inner.poses(count, rng)
        sides = rng.uniform(0, 2 * np.pi, count)
        angles = np.radians(self.degrees) * (rng.permutation(count) + rng.random(count)) / count
        axes = np.column_stack([np.cos(sides), np.sin(sides), np.zeros(count)])
        leans = Rotation.from_rotvec(axes * angles[:, None]).as_matrix().astype(np.float32)
        return leans if upright is None else upright @ leans
