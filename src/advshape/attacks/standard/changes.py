"""What each threat lets an attacker do to one cloud, in a form that every stage of the cascade can search."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.batch import Batch
from advshape.attacks.points.pgd import within
from advshape.kernels.grouping import take
from advshape.kernels.shifts import within_budget


class Changes:
    """Their parameters are [1, rows, 3]. By default each row shifts one point."""

    def __init__(self, batch: Batch) -> None:
        self.clean = batch.clean
        self.budget = batch.budget
        self.places = batch.clean
        """[1, rows, 3]: rows that lie close together are changed together."""
        self.reach = batch.budget
        """A typical size of one parameter."""

    def start(self) -> Tensor:
        return torch.zeros_like(self.clean)

    def random(self, rng: np.random.Generator) -> Tensor:
        """One that uses the whole budget."""
        return self.limited(10 * self.reach * torch.from_numpy(rng.normal(size=self.places.shape)).to(self.clean))

    def for_a_patch(self, rng: np.random.Generator) -> Tensor:
        """[3]: one large random row."""
        return 3 * self.reach * torch.from_numpy(rng.normal(size=3)).to(self.clean)

    def limited(self, parameters: Tensor) -> Tensor:
        raise NotImplementedError

    def direction(self, gradient: Tensor) -> Tensor:
        """The steepest step of about unit size in each parameter."""
        return F.normalize(gradient, dim=2, eps=1e-30)

    def cloud(self, parameters: Tensor, share: float = 1.0) -> Tensor:
        """With that `share` of the change."""
        return self.clean + share * parameters


class Shifts(Changes):
    def limited(self, parameters: Tensor) -> Tensor:
        return within_budget(parameters, self.budget)


class CoordinateShifts(Changes):
    def limited(self, parameters: Tensor) -> Tensor:
        return within(parameters, self.budget, "linf")

    def direction(self, gradient: Tensor) -> Tensor:
        return gradient.sign()


class L2Shifts(Changes):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.reach = batch.budget / batch.clean.shape[1] ** 0.5

    def limited(self, parameters: Tensor) -> Tensor:
        return within(parameters, self.budget, "l2")

    def direction(self, gradient: Tensor) -> Tensor:
        return F.normalize(gradient.flatten(1), eps=1e-30).view_as(gradient) * gradient.shape[1] ** 0.5 / 3


class Added(Changes):
    """Each row is a new point, anywhere in the unit sphere."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.places = batch.clean[:, torch.arange(int(batch.budget)) % batch.clean.shape[1]]
        self.reach = 0.2

    def start(self) -> Tensor:
        return 1.05 * self.places  # Just outside the surface, where they can win a maximum.

    def random(self, rng: np.random.Generator) -> Tensor:
        return self.limited(torch.from_numpy(rng.uniform(-1, 1, self.places.shape)).to(self.clean))

    def limited(self, parameters: Tensor) -> Tensor:
        return within_budget(parameters, 1.0)

    def cloud(self, parameters: Tensor, share: float = 1.0) -> Tensor:
        return torch.cat([self.clean, parameters[:, : round(share * self.budget)]], 1)


class Dropped(Changes):
    """The points whose rows have the largest first entries go."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.reach = 1.0

    def random(self, rng: np.random.Generator) -> Tensor:
        """One side of the object."""
        return self.limited(self.clean @ torch.from_numpy(rng.normal(size=(3, 3))).to(self.clean))

    def limited(self, parameters: Tensor) -> Tensor:
        """Ranks from -1 to 1, so that a large row always outweighs earlier ones."""
        return parameters.argsort(dim=1, stable=True).argsort(1) * (2 / parameters.shape[1]) - 1

    def cloud(self, parameters: Tensor, share: float = 1.0) -> Tensor:
        kept = self.clean.shape[1] - round(share * self.budget)
        return take(self.clean, parameters[..., 0].topk(kept, largest=False).indices.sort().values)


CHANGES = {"shift": Shifts, "coordinate": CoordinateShifts, "l2": L2Shifts, "added": Added, "dropped": Dropped}
