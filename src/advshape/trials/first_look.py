"""How a victim sees a shape as it was given, before any solid is made of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from advshape.defenses.pipeline import UNDEFENDED, Defense
from advshape.geometry.cloud import CLOUD_SIZE, Cloud
from advshape.geometry.mesh import lengths
from advshape.geometry.shape import Shape
from advshape.judge.examiner import Examiner
from advshape.judge.verdict import Answers
from advshape.models.victim import Victim

_NEARLY_UNIT = 0.25


def first_points(victim: Victim, shape: Shape, seed: int) -> Shape:
    """The benchmark protocol's input: a cloud's first points, or a mesh's sample, normalised only if it never was."""
    if shape.mesh:
        cloud = shape.sample(victim.points, shape.rng(seed, "first points"))
        shape = replace(shape, points=cloud.points, faces=None, normals=cloud.normals)
    rows = np.arange(victim.points) % len(shape.points)
    points, normals = shape.points[rows], None if shape.normals is None else shape.normals[rows]
    centre, radius = points.mean(0), lengths(points - points.mean(0)).max()
    if not victim.works_at_true_size and max(np.abs(centre).max(), abs(radius - 1)) > _NEARLY_UNIT:
        points = (points - centre) / radius
    return replace(shape, points=points, normals=normals)


class Look:
    """`as_stored` shows the victim the cloud's first points, in place of random ones."""

    def __init__(self, victim: Victim, shape: Shape, seed: int, as_stored: bool = False) -> None:
        self._shape, self._seed, self._as_stored = shape, seed, as_stored and not shape.mesh
        size, rng = max(CLOUD_SIZE, victim.points), shape.rng(seed, "classify")
        cloud = shape.leading(size, victim.normals) if self._as_stored else shape.sample(size, rng, victim.normals)
        self._cloud, self._examiner = shape.frame.cloud(cloud), Examiner(victim.placed(shape.frame))

    def answers(self, draws: int, defense: Defense = UNDEFENDED) -> Answers:
        rng = self._shape.rng(self._seed, "look")
        return self._examiner.answers(self._inputs(draws, defense, rng), defense, rng)

    def suspicions(self, defense: Defense) -> list[float]:
        rng = self._shape.rng(self._seed, "look")
        return self._examiner.suspicions(self._inputs(1, defense, rng)[0], defense, rng)

    def _inputs(self, draws: int, defense: Defense, rng: np.random.Generator) -> np.ndarray:
        if not self._as_stored:
            return self._examiner.subsets([self._cloud], defense, draws, rng)
        kept: Cloud = defense.purified(self._cloud.points, rng).of(self._cloud)
        return kept.channels[None, np.arange(self._examiner.victim.points) % len(kept)]


def clean_suspicions(
    victim: Victim, defenses: Sequence[Defense], shape: Shape, label: str | None, seed: int
) -> dict[str, list[float]]:
    """What each defence's detectors make of a clean object; empty if the victim misreads it."""
    look = Look(victim, shape, seed)
    if label is not None and victim.classes[look.answers(1).classes[0]] != label:
        return {}
    return {defense.name: look.suspicions(defense) for defense in defenses}
