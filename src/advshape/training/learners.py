"""What is trained: one of the package's architectures, or a copy of the user's own module."""

import copy
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn

from advshape.errors import InputError
from advshape.geometry.axes import to_z_up
from advshape.geometry.mesh import Floats
from advshape.kernels.backend import Backend
from advshape.kernels.scaling import in_unit_sphere
from advshape.models.classifier import Classifier, as_logits
from advshape.models.zoo.layouts import ARCHITECTURES, public_state
from advshape.models.zoo.network import Network, Options, Sampling
from advshape.training.muon import Muon
from advshape.training.settings import TrainingSettings

UP = "y"
"""New models are trained Y up, like the public ports, so that their weights can be exchanged."""


class Learner(Protocol):
    module: nn.Module
    optimisers: list[torch.optim.Optimizer]

    def logits(self, clouds: Tensor, backend: Backend, thinning: int = 1, learning: bool = True) -> Tensor:
        """Of Z-up clouds. Unless it is `learning`, the module is in evaluation mode."""

    def after_step(self) -> None: ...

    def weights(self) -> dict[str, Tensor]: ...


def make_learner(
    classes: tuple[str, ...], settings: TrainingSettings, classifier: Classifier | None, typical: Callable[[], Tensor]
) -> Learner:
    """`typical` gives a batch of clouds, on the device to train on."""
    start = classifier.victim if classifier else None
    if start and (start.normals or start.works_at_true_size):
        raise InputError(f"{start.name} can't be fine-tuned: it takes normals, or works at true size.")
    options = Options(len(classes), norms=True, dropout=settings.dropout)
    if classifier is None or start is None:
        return _OwnNetwork(ARCHITECTURES[settings.architecture](options).to(typical().device), settings, to_z_up(UP))
    if source := start.network:
        network = ARCHITECTURES[source.architecture](options)
        network.neighbours = source.neighbours
        if _hidden_shapes(network) == _hidden_shapes(source):
            for layer, trained in zip(network.layers(), source.layers(), strict=True):
                if layer.keys.norm or classes == start.classes:
                    layer.assign(trained.public_weight().clone(), trained.bias.clone())
            learner = _OwnNetwork(network.to(typical().device), settings, to_z_up(start.up))
            learner.adopt_norms(typical())
            return learner
    if classes != start.classes:
        raise InputError(f"{start.name} can be fine-tuned only for its own classes.")
    return _UsersModule(classifier, settings, typical().device)


def _hidden_shapes(network: Network) -> list[torch.Size]:
    return [layer.weight.shape for layer in network.layers()[:-1]]


class _OwnNetwork:
    def __init__(self, network: Network, settings: TrainingSettings, axes: Floats) -> None:
        self.module: nn.Module = network
        self._network = network
        self._axes = torch.tensor(axes).to(network.layers()[0].weight)
        matrices, positions, others = [], [], []
        for name, parameter in network.named_parameters():
            if name.endswith("position"):
                positions.append(parameter)
            elif parameter.ndim == 1 or name.startswith("head.output"):
                others.append(parameter)
            elif parameter.numel():
                matrices.append(parameter)
        # Position weights are large, since offsets within a ball are small; they need steps to match.
        groups = [{"params": positions, "lr": settings.rate}, {"params": others, "lr": settings.rate / 5}]
        self.optimisers = [
            Muon(matrices, settings.rate, settings.weight_decay),
            torch.optim.Adam(groups, betas=(0.9, 0.99)),
        ]

    def logits(self, clouds: Tensor, backend: Backend, thinning: int = 1, learning: bool = True) -> Tensor:
        network = self._network.train(learning).requires_grad_(learning)
        return network(in_unit_sphere(clouds, self._axes, backend), backend, Sampling(thinning=thinning))

    def after_step(self) -> None:
        # A norm after pooling equals the exported norm before it only while its scale is positive.
        for name, parameter in self._network.named_parameters():
            if name.endswith(".norm.weight") and not name.startswith("head"):
                parameter.data.clamp_(min=1e-3)

    def weights(self) -> dict[str, Tensor]:
        return public_state(self._network)

    @torch.no_grad()
    def adopt_norms(self, typical: Tensor) -> None:
        """Set each new norm to undo itself on typical data, so that training starts from the given model."""

        def undo(norm: nn.BatchNorm1d, inputs: tuple[Tensor]) -> None:
            variance, mean = torch.var_mean(inputs[0], 0)
            norm.load_state_dict(
                {"running_mean": mean, "running_var": variance, "weight": (variance + norm.eps).sqrt(), "bias": mean},
                strict=False,
            )

        hooks = [layer.norm.register_forward_pre_hook(undo) for layer in self._network.layers() if layer.norm]
        self.logits(typical, Backend.EXACT, learning=False)
        for hook in hooks:
            hook.remove()


class _UsersModule:
    """Nothing is known of it, so it learns gently and in evaluation mode, where its norms keep their statistics."""

    def __init__(self, classifier: Classifier, settings: TrainingSettings, device: torch.device) -> None:
        start = classifier.victim
        self._gives_probabilities = classifier.findings.are_probabilities
        self._victim = start.with_module(copy.deepcopy(start.module).to(device))
        self.module = self._victim.module
        if not (parameters := [parameter for parameter in self.module.parameters() if parameter.numel()]):
            raise InputError(f"{start.name} has no weights to train.")
        self.optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(parameters, settings.rate / 20)]

    def logits(self, clouds: Tensor, backend: Backend, thinning: int = 1, learning: bool = True) -> Tensor:
        self.module.requires_grad_(learning)
        scores = self._victim.logits(clouds, backend)
        return as_logits(scores) if self._gives_probabilities else scores

    def after_step(self) -> None:
        pass

    def weights(self) -> dict[str, Tensor]:
        if isinstance(self.module, Network):
            return public_state(self.module)
        return {key: value.detach().cpu().clone() for key, value in self.module.state_dict().items()}
