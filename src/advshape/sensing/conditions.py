"""How an object is measured into clouds. Attacks, the judge and `verify` all draw theirs from a `Condition`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advshape.core.model import Inputs
from advshape.geometry.axes import turns
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner
from advshape.sensing.measurement import Measurement

DRAWS = 16
Poses = NDArray[np.float32]


@dataclass(frozen=True)
class Specimen:
    """An object in the inside frame, as points and, if it has one, as a solid."""

    cloud: Cloud
    mesh: Mesh | None = None

    @cached_property
    def index(self) -> MeshIndex:
        assert self.mesh is not None, "this specimen has no solid"
        return MeshIndex(self.mesh)

    def __reduce__(self) -> tuple[Any, ...]:
        return Specimen, (self.cloud, self.mesh)  # libigl's search tree can't be pickled.


def whole_size(points: int) -> int:
    """How many points stand for an object, before a model that takes so many `points` gets a subset of them."""
    return max(CLOUD_SIZE, 2 * points)


class Condition:
    @property
    def needs_solid(self) -> bool:
        return True

    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        """The clouds that subsets of `points` are drawn from, in turn."""
        raise NotImplementedError

    def poses(self, count: int, rng: np.random.Generator) -> Poses | None:
        """[count, 3, 3] rotations, to be applied as points @ pose."""
        return None

    def upright(self) -> "Condition":
        """Its plainest case: the object as it stands, measured in one way."""
        return self

    def measure(self, specimen: Specimen, inputs: Inputs, rng: np.random.Generator) -> Measurement:
        return Measurement(self.wholes(specimen, inputs.points, rng), inputs, self.poses)


class Points(Condition):
    """Fresh subsets of the object's own points."""

    @property
    def needs_solid(self) -> bool:
        return False

    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        return [specimen.cloud]


@dataclass(frozen=True)
class Exact(Points):
    """The very points, in their order."""

    first_only: bool = False
    """Just as many as the model takes."""

    def measure(self, specimen: Specimen, inputs: Inputs, rng: np.random.Generator) -> Measurement:
        cloud = specimen.cloud[np.arange(inputs.points) % len(specimen.cloud)] if self.first_only else specimen.cloud
        return Measurement([cloud], inputs, self.poses, is_exact=True)


class Closest(Condition):
    """The solid's nearest points to the object's own."""

    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        return [specimen.index.closest(specimen.cloud.points)]


class Uniform(Condition):
    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        return [sample_surface(specimen.index.mesh, whole_size(points), rng)]


@dataclass(frozen=True)
class Scan(Condition):
    scanner: Scanner

    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        if self.scanner.single_view:
            return [self.scanner.scan(specimen.index, 2 * points, rng) for _ in range(DRAWS)]
        return [self.scanner.scan(specimen.index, whole_size(points), rng)]


@dataclass(frozen=True)
class Either(Condition):
    """Draws alternate between two ways of measuring."""

    first: Condition
    second: Condition

    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        return self.first.wholes(specimen, points, rng) + self.second.wholes(specimen, points, rng)

    def upright(self) -> Condition:
        return self.first


@dataclass(frozen=True)
class Posed(Condition):
    """Another condition's clouds, in other poses."""

    inner: Condition

    @property
    def needs_solid(self) -> bool:
        return self.inner.needs_solid

    def wholes(self, specimen: Specimen, points: int, rng: np.random.Generator) -> list[Cloud]:
        return self.inner.wholes(specimen, points, rng)

    def upright(self) -> Condition:
        return self.inner.upright()


class Turned(Posed):
    """At any heading. Those of a batch are spread evenly, so that no weak side is missed by chance."""

    def poses(self, count: int, rng: np.random.Generator) -> Poses | None:
        return turns(2 * np.pi * (rng.random() + np.arange(count) / count))
