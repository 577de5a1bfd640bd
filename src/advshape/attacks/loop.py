"""The one optimisation loop."""

from collections.abc import Iterator
from itertools import count
from typing import Literal, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.errors import InputError


class Problem(Protocol):
    """A parameterisation, a loss and a projection."""

    parameters: Tensor

    def loss(self) -> Tensor: ...

    def projected(self) -> Tensor:
        """The parameters, brought back within the attack's constraint."""


class Optimiser(Protocol):
    def step(self, parameters: Tensor, gradient: Tensor) -> None: ...


class Steepest:
    """Steps of one length for each of [batch, points, 3] clouds: in L2, or in every coordinate."""

    def __init__(self, length: float, norm: Literal["l2", "linf"], momentum: float = 0.0) -> None:
        self._length, self._norm, self._momentum, self._velocity = length, norm, momentum, torch.zeros(())

    def step(self, parameters: Tensor, gradient: Tensor) -> None:
        self._velocity = self._momentum * self._velocity + F.normalize(gradient.flatten(1), p=1, eps=1e-30)
        direction = self._velocity.sign() if self._norm == "linf" else F.normalize(self._velocity)
        parameters.sub_(direction.view_as(parameters), alpha=self._length)


class Adam:
    """Written out because `torch.optim` takes longer to import than a short attack takes to run."""

    decays = 0.9, 0.999

    def __init__(self, rate: float) -> None:
        self.rate, self._steps = rate, 0

    def step(self, parameters: Tensor, gradient: Tensor) -> None:
        if self._steps == 0:
            self._mean, self._power = torch.zeros_like(gradient), torch.zeros_like(self._squared(gradient))
        self._steps += 1
        self._mean.lerp_(gradient, 1 - self.decays[0])
        self._power.lerp_(self._squared(gradient), 1 - self.decays[1])
        mean_bias, power_bias = (1 - decay**self._steps for decay in self.decays)
        parameters.addcdiv_(self._mean, self._scale(self._power), value=-self.rate * power_bias**0.5 / mean_bias)

    def _squared(self, gradient: Tensor) -> Tensor:
        return gradient.square()

    def _scale(self, power: Tensor) -> Tensor:
        return power.sqrt().add_(1e-8)


def descend(problem: Problem, optimiser: Optimiser) -> Iterator[int]:
    """Take steps for as long as the caller iterates, yielding how many have been taken."""
    for step in count(1):
        with torch.enable_grad():
            problem.parameters.requires_grad_()
            (gradient,) = torch.autograd.grad(problem.loss(), problem.parameters)
        with torch.no_grad():
            optimiser.step(problem.parameters, gradient)
            problem.parameters = problem.projected()
        if step % 50 == 1 and not problem.parameters.isfinite().all():
            raise InputError("the model's gradient is not finite.")
        yield step
