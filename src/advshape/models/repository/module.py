"""A repository's model as a module that can be called, copied and sent from anywhere."""

import inspect
import pickle
from typing import Any, Self

import cloudpickle
from torch import Tensor, nn

from advshape.core.fingerprint import fingerprint
from advshape.models.repository.checkout import Checkout


class RepositoryModule(nn.Module):
    inner: nn.Module

    def __init__(self, checkout: Checkout, inner: nn.Module) -> None:
        super().__init__()
        self.checkout = checkout
        # It shares the inner module's tables, so that its weights keep their names.
        vars(self).update(inner=inner, _modules=inner._modules, _parameters=inner._parameters, _buffers=inner._buffers)
        self._non_persistent_buffers_set = inner._non_persistent_buffers_set
        self.training = inner.training
        self.inputs = _required_inputs(inner)

    def forward(self, clouds: Tensor) -> Any:
        with self.checkout.active():
            return self.inner(clouds, *(clouds.clone() for _ in self.inputs[1:]))

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        self.inner.train(mode)
        return self

    def fingerprinted(self) -> Any:
        with self.checkout.active():
            return self.checkout.sources(), fingerprint(self.inner)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        with self.checkout.active():
            return _restored, (self.checkout, cloudpickle.dumps(self.inner))


def _restored(checkout: Checkout, inner: bytes) -> RepositoryModule:
    with checkout.setting_up():
        return RepositoryModule(checkout, pickle.loads(inner))


def _required_inputs(module: nn.Module) -> list[str]:
    parameters = inspect.signature(module.forward).parameters.values()
    return [each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
