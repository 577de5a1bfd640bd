"""Draws what the victim will be shown of a solid while the solid is being deformed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from advshape.attacks.base import Task
from advshape.attacks.opponent import Opponent
from advshape.geometry.axes import turns
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, choose_faces, points_on, subset
from advshape.geometry.mesh import Floats, Mesh


class Sightings:
    """Points are drawn on the clean solid, but as densely as the deformed one would be sampled."""

    def __init__(self, solid: Mesh, task: Task) -> None:
        self._solid, self._task, self._drawn = solid, task, 0
        self._purified: dict[int, list[Floats]] = {}
        self.rescan(solid)
        self.reweigh(solid)

    def rescan(self, deformed: Mesh) -> None:
        """Find again what the scanner sees. Even coverage is among the cases, except for a single-view sensor."""
        self._densities = self._task.scanner.face_densities(deformed, self._task.rng) + 1e-9
        if not self._task.scanner.single_view:
            self._densities = np.vstack([self._densities, np.ones(len(deformed.faces))])

    def reweigh(self, deformed: Mesh) -> None:
        self._cumulative = (self._densities * deformed.face_areas).cumsum(1)

    def draw(self, clouds: int, moved: Callable[[Floats], Floats]) -> tuple[Cloud, Floats | float]:
        """`clouds` × the victim's input size points, from each kind of coverage in turn, and a defence's offsets."""
        count, rng = self._task.victim.points, self._task.rng
        kinds = (self._drawn + np.arange(clouds)) % len(self._cumulative)
        self._drawn += clouds
        if opponent := self._task.sieving:
            drawn = np.concatenate([self._from_purified(int(kind), opponent, moved) for kind in kinds])
            return Cloud(drawn[:, :3], drawn[:, 3:6]), drawn[:, 6:]
        faces = np.concatenate([choose_faces(self._cumulative[kind], count, rng) for kind in kinds])
        return points_on(self._solid, faces, rng), 0.0

    def _from_purified(self, kind: int, opponent: Opponent, moved: Callable[[Floats], Floats]) -> Floats:
        """[points, 9]: positions, normals and offsets, from a whole cloud that is purified anew now and then."""
        rng = self._task.rng
        if not self._purified.get(kind):
            whole = points_on(self._solid, choose_faces(self._cumulative[kind], CLOUD_SIZE, rng), rng)
            kept = opponent.sieve(moved(whole.points))
            pool = np.hstack([whole[kept.rows].channels, kept.offsets])
            self._purified[kind] = [pool[subset(len(pool), opponent.points, rng)] for _ in range(2 * opponent.refresh)]
        return self._purified[kind].pop()

    def headings(self, clouds: int) -> NDArray[np.float32]:
        """[clouds, 3, 3] evenly spread turns, or none if the heading is fixed."""
        angles = 2 * np.pi * (self._task.rng.random() + np.arange(clouds) / clouds)
        return turns(angles * self._task.any_heading)
