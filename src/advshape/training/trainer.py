"""A network in training, with all the state that resuming needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advshape.errors import InputError
from advshape.formats.labelled import LabelledClouds
from advshape.geometry.axes import to_z_up
from advshape.kernels.backend import Backend
from advshape.models.layouts import ARCHITECTURES
from advshape.models.network import Network, Options
from advshape.models.victim import Victim
from advshape.training.augment import augmented
from advshape.training.muon import Muon
from advshape.training.settings import TrainingSettings

UP = "y"
"""Models are trained Y up, like the public ports, so that their weights can be exchanged."""
_WARM_UP_SHARE = 0.02


class Trainer:
    def __init__(
        self, clouds: LabelledClouds, settings: TrainingSettings, device: torch.device, start: Victim | None = None
    ) -> None:
        self.clouds, self.settings, self.device, self.epoch = clouds, settings, device, 0
        self.steps_per_epoch = max(1, len(clouds) // settings.batch_size, min(len(clouds) // 8, 8))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            options = Options(len(clouds.classes), norms=True, dropout=settings.dropout)
            network = (
                _copy_of(start, options, clouds.classes) if start else ARCHITECTURES[settings.architecture](options)
            )
        self.network, self.backend = network.to(device), Backend.FAST
        if start:
            self._adopt_norms()
        self.optimisers = _optimisers(self.network, settings)

    def run_epoch(self) -> Iterator[Tensor]:
        """Yield each step's loss. An epoch's randomness depends only on the seed and its number."""
        rng = np.random.default_rng([self.settings.seed, self.epoch])
        batches = np.array_split(rng.permutation(len(self.clouds)), self.steps_per_epoch)
        thinning = self._thinning(self.epoch)
        self.network.train()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**63)))
            for index, rows in enumerate(batches):
                points, labels = self._batch(rows, self.settings.points // thinning, rng)
                loss = F.cross_entropy(self.network(points, self.backend, thinning), labels)
                self.network.zero_grad()
                loss.backward()
                self._update((self.epoch + (index + 0.5) / len(batches)) / self.settings.epochs)
                yield loss.detach()
        self.epoch += 1

    def cost(self, epoch: int) -> int:
        """The epoch's length, in steps of a coarse epoch."""
        return self.steps_per_epoch * (1 if self._thinning(epoch) > 1 else 3)

    def _thinning(self, epoch: int) -> int:
        return 2 if epoch + 1 <= self.settings.coarse_share * self.settings.epochs else 1

    @torch.no_grad()
    def _adopt_norms(self) -> None:
        """Set each new norm to undo itself on typical data, so that training starts from the given model."""

        def undo(norm: nn.BatchNorm1d, inputs: tuple[Tensor]) -> None:
            variance, mean = torch.var_mean(inputs[0], 0)
            norm.load_state_dict(
                {"running_mean": mean, "running_var": variance, "weight": (variance + norm.eps).sqrt(), "bias": mean},
                strict=False,
            )

        rng = np.random.default_rng(self.settings.seed)
        hooks = [layer.norm.register_forward_pre_hook(undo) for layer in self.network.layers() if layer.norm]
        self.network.eval()(self._batch(rng.permutation(len(self.clouds))[:256], self.settings.points, rng)[0])
        for hook in hooks:
            hook.remove()

    def _batch(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        points = np.stack([augmented(self.clouds.points[row], count, self.settings.outer_share, rng) for row in rows])
        upright = torch.from_numpy(points @ to_z_up(UP).astype(np.float32))
        return upright.to(self.device), torch.from_numpy(self.clouds.labels[rows]).to(self.device)

    def _update(self, progress: float) -> None:
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group.setdefault("peak", group["lr"]) * min(progress / _WARM_UP_SHARE, 1 - progress)
            optimiser.step()
        # A norm after pooling equals the exported norm before it only while its scale is positive.
        for name, parameter in self.network.named_parameters():
            if name.endswith(".norm.weight") and not name.startswith("head"):
                parameter.data.clamp_(min=1e-3)

    def state(self) -> dict[str, Any]:
        optimisers = [optimiser.state_dict() for optimiser in self.optimisers]
        return {"epoch": self.epoch, "network": self.network.state_dict(), "optimisers": optimisers}

    def restore(self, state: dict[str, Any]) -> None:
        self.epoch = state["epoch"]
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)


def _copy_of(start: Victim, options: Options, classes: tuple[str, ...]) -> Network:
    """A trainable network with the weights of `start`. For other classes, its output layer is new."""
    source = start.module
    network = ARCHITECTURES[type(source).__name__.lower()](options) if isinstance(source, Network) else None
    if (
        not isinstance(source, Network)
        or network is None
        or start.normals
        or len(source.layers()) != len(network.layers())
    ):
        raise InputError(f"{start.name} can't be fine-tuned: it is your own module, takes normals, or has T-Nets.")
    for layer, trained in zip(network.layers(), source.layers(), strict=True):
        if layer.keys.norm or classes == start.classes:
            layer.assign(trained.public_weight().clone(), trained.bias.clone())
    return network


def _optimisers(network: Network, settings: TrainingSettings) -> list[torch.optim.Optimizer]:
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
    return [Muon(matrices, settings.rate, settings.weight_decay), torch.optim.Adam(groups, betas=(0.9, 0.99))]
