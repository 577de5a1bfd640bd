"""A scan laid on both of a result's solids, and several such scans merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advshape.geometry.mesh import Indices
from advshape.geometry.reference import Fit, Reference, is_covered
from advshape.geometry.segmentation import locate
from advshape.geometry.shape import Shape
from advshape.judge.identity import Print, which_print

_MOST_POINTS = 400_000
"""Enough to leave a dense object when nearly all of a scan is floor."""


class Prints(NamedTuple):
    adversarial: Reference
    clean: Reference


@dataclass(frozen=True, eq=False)
class Placement:
    """It keeps no more of a scan than the object's points, so that many large scans can be merged."""

    file: str | None
    adversarial: Fit
    clean: Fit
    """The same points, in the pose that suits the clean solid."""
    radius: float
    table: float
    stray: float
    seed: int

    @cached_property
    def shows(self) -> Print:
        return which_print(self.adversarial.deviations, self.clean.deviations, self.radius)

    def nearer(self, prints: Prints) -> tuple[Reference, Fit]:
        return (prints.clean, self.clean) if self.shows == "clean" else (prints.adversarial, self.adversarial)

    def rng_for(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])


def place(scan: Shape, prints: Prints, seed: int) -> Placement:
    rng = scan.rng(seed, "verify")
    points = scan.sample(_MOST_POINTS, rng).points
    segment, (adversarial, clean) = locate(points, prints, rng)
    radius = prints.adversarial.radius
    return Placement(scan.file, adversarial, clean, radius, segment.table, segment.stray, int(rng.integers(2**63)))


def merged(scans: Sequence[Placement], prints: Prints) -> Placement:
    """As one scan, with the first one's frame. Overlaps are thinned, as a scanner's software would."""
    is_clean = any(scan.shows == "clean" for scan in scans)
    clouds = [(scan.clean if is_clean else scan.adversarial).points for scan in scans]
    points = np.concatenate(clouds)
    layers = np.sum([is_covered(points, cloud, prints.clean.radius) for cloud in clouds], axis=0)
    rng = scans[0].rng_for("merge")
    rows = rng.permutation(np.flatnonzero(rng.random(len(points)) * layers < 1))
    return replace(
        scans[0],
        adversarial=_joined([scan.adversarial for scan in scans], rows),
        clean=_joined([scan.clean for scan in scans], rows),
        table=float(np.mean([scan.table for scan in scans])),
        stray=float(np.mean([scan.stray for scan in scans])),
    )


def _joined(fits: Sequence[Fit], rows: Indices) -> Fit:
    frames, points, deviations = zip(*fits, strict=True)
    return Fit(frames[0], np.concatenate(points)[rows], np.concatenate(deviations)[rows])
