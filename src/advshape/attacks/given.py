"""Stand-ins for attacks that were run elsewhere: by another tool, or in an earlier run."""

from dataclasses import dataclass
from typing import ClassVar

from advshape.attacks.base import Proposal, Task
from advshape.core.constraints import NEAREST_COORDINATE, SURFACE, Constraint
from advshape.core.model import Access
from advshape.errors import InputError
from advshape.formats.items import Packed
from advshape.geometry.axes import to_z_up
from advshape.judge.distortion import point_distortion

_ANOTHER_OBJECT = 0.1
"""A mean distance that published attacks stay well below."""


@dataclass(frozen=True)
class Given:
    """Each job fills in its object."""

    clean: Packed | None = None
    adversarial: Packed | None = None

    needs: ClassVar[Access] = "labels"


class GivenCloud(Given):
    constraint: ClassVar[Constraint] = NEAREST_COORDINATE
    exact: ClassVar[bool] = True

    def run(self, task: Task) -> Proposal:
        assert self.adversarial
        shape = self.adversarial.shape()
        points = shape.points @ to_z_up(shape.up or "y").T
        measured = point_distortion(task.cloud.points, points)
        distance = max(measured[f"mean_distance_{way}_clean_points"] for way in ("to", "from"))
        if distance > _ANOTHER_OBJECT:
            raise InputError(f"its adversarial cloud is {distance:.2g} from it on average, and so is another object.")
        return Proposal(0, points=points)


class GivenSolid(Given):
    constraint: ClassVar[Constraint] = SURFACE
    needs_solid: ClassVar[bool] = True

    def run(self, task: Task) -> Proposal:
        assert self.clean and self.adversarial
        mesh = self.adversarial.shape().mesh
        assert mesh
        return Proposal(0, mesh=self.clean.shape().frame.mesh(mesh))
