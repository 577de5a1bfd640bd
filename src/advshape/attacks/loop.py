"""The one optimisation loop."""

from collections.abc import Iterator
from itertools import count
from typing import Literal, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.errors import InputError

STEPS_PER_CHECK = 50
"""The check waits for a GPU. It comes just after the step in which `knn` waits anyway, to send its subsets."""


class NoGradientError(InputError):
    """The model's gradient can't be followed here."""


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
        self._length = length
        self._norm = norm
        self._momentum = momentum
        self._velocity = torch.zeros(())

    def step(self, parameters: Tensor, gradient: Tensor) -> None:
        self._velocity = self._momentum * self._velocity + F.normalize(gradient.flatten(1), p=1, eps=1e-30)
        direction = self._velocity.sign() if self._norm == "linf" else F.normalize(self._velocity)
        parameters.sub_(direction.view_as(parameters), alpha=self._length)


class Adam:
    """Written out because `torch.optim` takes longer to import than a short attack takes to run."""

    decays = 0.9, 0.999

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._steps = 0

    def step(self, parameters: Tensor, gradient: Tensor) -> None:
        if self._steps == 0:
            self._mean = torch.zeros_like(gradient)
            self._power = torch.zeros_like(gradient)
        self._steps += 1
        mean_bias, power_bias = (1 - decay**self._steps for decay in self.decays)
        self._update(parameters, gradient, self.rate * power_bias**0.5 / mean_bias)

    def _update(self, parameters: Tensor, gradient: Tensor, rate: float) -> None:
        self._mean.lerp_(gradient, 1 - self.decays[0])
        self._power.lerp_(gradient.square(), 1 - self.decays[1])
        parameters.addcdiv_(self._mean, self._power.sqrt().add_(1e-8), value=-rate)


def descend(problem: Problem, optimiser: Optimiser) -> Iterator[int]:
    """Take steps for as long as the caller iterates, yielding how many have been taken."""
    for step in count(1):
        # PyTorch's own thread for a GPU's backward passes would make objects wait for each other.
        with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
            parameters = problem.parameters.requires_grad_()
            (gradient,) = torch.autograd.grad(problem.loss(), parameters, materialize_grads=True)
        with torch.no_grad():
            optimiser.step(parameters, gradient)
            problem.parameters = problem.projected()
        if step % STEPS_PER_CHECK == 1 and (step > 1 or gradient.is_cpu):
            check_finite(problem.parameters)
        yield step


def check_finite(parameters: Tensor) -> None:
    if not parameters.isfinite().all():
        raise NoGradientError("the model's gradient is not finite.")
