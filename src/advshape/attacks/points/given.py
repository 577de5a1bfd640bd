"""Stands in for the attack that another tool ran."""

from dataclasses import dataclass
from typing import ClassVar

from advshape.attacks.base import Proposal, Task
from advshape.core.constraints import NEAREST_COORDINATE, Constraint
from advshape.core.model import Access
from advshape.errors import InputError
from advshape.formats.items import Packed
from advshape.geometry.axes import to_z_up
from advshape.judge.distortion import point_distortion

_ANOTHER_OBJECT = 0.1
"""A mean distance that published attacks stay well below."""


@dataclass(frozen=True)
class Given:
    cloud: Packed | None = None

    constraint: ClassVar[Constraint] = NEAREST_COORDINATE
    exact: ClassVar[bool] = True
    needs: ClassVar[Access] = "labels"

    def run(self, task: Task) -> Proposal:
        assert self.cloud is not None
        shape = self.cloud.shape()
        points = shape.points @ to_z_up(shape.up or "y").T
        measured = point_distortion(task.cloud.points, points)
        distance = max(measured[f"mean_distance_{way}_clean_points"] for way in ("to", "from"))
        if distance > _ANOTHER_OBJECT:
            raise InputError(f"its adversarial cloud is {distance:.2g} from it on average, and so is another object.")
        return Proposal(0, points=points)
