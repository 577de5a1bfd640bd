"""The fifteen kinds, under the names of ModelNet40-C's files.

Each takes [n, 3] points, Z up and in the unit sphere, and leaves them as they are. What it returns is neither
normalised nor shuffled, and may have more or fewer points. The published counts hold for 1,024 points (`density_inc`
makes those from 2,048), and scale with others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advshape.corruptions import density, noise, one_sided, transformations
from advshape.corruptions.severity import SEVERITIES, Points

Corruption = Callable[[Points, int, np.random.Generator], Points]

KINDS: dict[str, Corruption] = {
    # These two are quick stand-ins, for training. An evaluation scans the object's surface: see `scans.py`.
    "occlusion": one_sided.occlusion_stand_in,
    "lidar": one_sided.lidar_stand_in,
    "density_inc": density.denser_patches,
    "density": density.thinner_patches,
    "cutout": density.cutout,
    "uniform": noise.uniform,
    "gaussian": noise.gaussian,
    "impulse": noise.impulse,
    "upsampling": noise.upsampling,
    "background": noise.background,
    "rotation": transformations.rotation,
    "shear": transformations.shear,
    "distortion": transformations.free_form,
    "distortion_rbf": transformations.multiquadric,
    "distortion_rbf_inv": transformations.inverse_multiquadric,
}
GROUPS = {
    "density": ("occlusion", "lidar", "density_inc", "density", "cutout"),
    "noise": ("uniform", "gaussian", "impulse", "upsampling", "background"),
    "transformation": ("rotation", "shear", "distortion", "distortion_rbf", "distortion_rbf_inv"),
}


class Variant(NamedTuple):
    """One kind at one severity."""

    kind: str
    severity: int

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.severity}"


VARIANTS = tuple(Variant(kind, severity) for kind in KINDS for severity in SEVERITIES)
