"""Small pieces of the clean surface, which show how a field turns, bends and stretches it."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.surface.field import Field, Shifts
from advshape.geometry.mesh import Floats, unit
from advshape.kernels.shifts import dots

_ARM = 0.8
"""In cells. A patch is a cross with arms of this length."""
_SIDEWAYS_SHARE = 0.3
"""Bending within the surface doesn't show on a face, but it does on an edge or a leg."""
_SLIGHT_CURVATURE = 0.05


class Patches(NamedTuple):
    centres: Tensor
    """[patches, 3], in the grid."""
    arms: Tensor
    """[2, patches, 3] tangents at right angles, in the grid."""
    tangents: Tensor
    """The same in space, of unit length. Their cross product is the normal."""
    arm_length: Tensor

    @classmethod
    def at(cls, field: Field, points: Floats, normals: Floats, rng: np.random.Generator) -> "Patches":
        first = unit(np.cross(normals, rng.standard_normal(normals.shape, np.float32)))
        tangents = torch.from_numpy(np.stack([first, np.cross(normals, first)])).float()
        arms = tangents @ torch.from_numpy(_ARM * field.symmetry.axes).float()
        return cls(field.places(points), arms, tangents, torch.tensor(_ARM * field.cell))

    def moved(self, shifts_at: Shifts) -> "MovedPatches":
        """For a stack of patches, and a field for each object."""
        centres = self.centres[:, None]
        places = torch.cat([centres + self.arms, centres - self.arms, centres], 1)
        ahead, behind, middle = shifts_at(places).split(2, 1)
        length = self.arm_length.view(-1, 1, 1, 1)
        areas = torch.linalg.cross(*(self.tangents + (ahead - behind) / (2 * length)).unbind(1))
        normals = torch.linalg.cross(*self.tangents.unbind(1))
        return MovedPatches(middle[:, 0], normals, areas, (ahead + behind - 2 * middle) / length**2)

    def rows(self, rows: Tensor) -> "Patches":
        """[objects, count] of a stack's patches."""
        index = rows[..., None].expand(-1, -1, 3)
        of_arms = index[:, None].expand(-1, 2, -1, -1)
        arms, tangents = self.arms.gather(2, of_arms), self.tangents.gather(2, of_arms)
        return Patches(self.centres.gather(1, index), arms, tangents, self.arm_length)


class MovedPatches(NamedTuple):
    shifts: Tensor
    """[objects, patches, 3]"""
    clean_normals: Tensor
    areas: Tensor
    """Along the new normals, as long as the area has grown."""
    bends: Tensor
    """[objects, 2, patches, 3]: the field's second derivative along each arm."""

    @property
    def normals(self) -> Tensor:
        return F.normalize(self.areas, dim=-1)

    def turn(self) -> Tensor:
        """[objects]: the mean squared change of the normals."""
        change = self.normals - self.clean_normals
        return dots(change, change).mean((1, 2))

    def bending(self) -> Tensor:
        """[objects]: the curvature that is added. Its mean keeps flat parts flat; its root mean square stops horns."""
        across = dots(self.bends, self.clean_normals[:, None]) ** 2
        squares = (across + _SIDEWAYS_SHARE * dots(self.bends, self.bends)).sum(1) + _SLIGHT_CURVATURE**2
        return squares.sqrt().mean((1, 2)) + squares.mean((1, 2)).sqrt()
