"""The one optimisation loop."""

from collections.abc import Iterator
from itertools import count
from typing import Protocol

import torch
from torch import Tensor

from advshape.errors import InputError


class Problem(Protocol):
    """A parameterisation, a loss and a projection."""

    parameters: Tensor

    def loss(self) -> Tensor: ...

    def projected(self) -> Tensor:
        """The parameters, brought back within the attack's constraint."""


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


def descend(problem: Problem, optimiser: Adam) -> Iterator[int]:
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
