"""Fool the model on the cloud's low frequencies too (Liu et al., "Boosting 3D Adversarial Attacks with Attacking On
Frequency", IEEE Access 2022)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import eigsh
from scipy.spatial import KDTree
from torch import Tensor

from advshape.attacks.batch import Batch
from advshape.attacks.points.two_views import TwoViews, View
from advshape.core.constraints import SHIFT, Constraint
from advshape.errors import InputError
from advshape.geometry.mesh import Floats
from advshape.kernels.shifts import within_budget

_NEIGHBOURS = 30
"""Counting the point itself."""


@dataclass(frozen=True)
class AOF(TwoViews):
    frequencies: int = 100
    """How many count as low; at most half as many as there are points."""

    constraint: ClassVar[Constraint] = SHIFT._replace(default=lambda _: 0.18)
    """The paper says L∞, and its authors' code limits the length of each point's shift."""
    is_untargeted: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frequencies < 2:
            raise InputError("aof needs at least 2 frequencies.")

    def view(self, batch: Batch) -> View:
        basis = batch.each(lambda task: low_frequencies(task.cloud.points, self.frequencies, task.rng))

        def smoothed(points: Tensor) -> Tensor:
            """As published, a step moves the low part freely, and only then is the cloud split again."""
            fixed = points.detach()
            return points - (fixed - basis @ (basis.mT @ fixed))

        return View(smoothed, batch)

    def limited(self, shifts: Tensor, budget: float) -> Tensor:
        return within_budget(shifts, budget)


def low_frequencies(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """[points, count]: the first eigenvectors of the Laplacian of the neighbours' graph."""
    size = len(points)
    distances, neighbours = KDTree(points).query(points, min(_NEIGHBOURS, size))
    rows = np.repeat(np.arange(size), neighbours.shape[1])
    edges = csr_array((np.exp(-(distances.ravel() ** 2)), (rows, neighbours.ravel())), (size, size))
    # A Laplacian is singular, so it is inverted about a value just below its spectrum.
    return eigsh(laplacian(edges.maximum(edges.T)).tocsc(), min(count, size // 2), sigma=-0.1, v0=rng.random(size))[1]
