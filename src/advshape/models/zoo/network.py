"""The parts that the package's own architectures are made of."""

from functools import cached_property
from typing import Any, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advshape.kernels.backend import Backend
from advshape.kernels.chain import Chain, Stage
from advshape.kernels.grouping import Groups
from advshape.kernels.packing import PackCache
from advshape.kernels.pooled_mlp import Layers, PooledMLP


class Keys(NamedTuple):
    """Where a layer's tensors stand in the public ports' checkpoints."""

    layer: str
    norm: str | None
    kernel_dims: int = 0
    """The trailing axes of length 1 that a convolution's weight has."""
    has_bias: bool = True


class Layer(nn.Module):
    """A linear layer. A checkpoint's norms are folded into it, so only training gives it a `norm`."""

    def __init__(self, inputs: int, outputs: int, keys: Keys, norm: bool = False, gain: float = 1.0) -> None:
        super().__init__()
        self.keys = keys
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * gain * (2 / max(inputs, 1)) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.norm = nn.BatchNorm1d(outputs) if norm else None

    def forward(self, rows: Tensor) -> Tensor:
        return self.finish(F.linear(rows, self.weight))

    def finish(self, products: Tensor) -> Tensor:
        """The bias and norm, which may come after pooling because they keep each channel's order."""
        shifted = products + self.bias
        return shifted if self.norm is None else self.norm(shifted.flatten(0, -2)).view_as(shifted)

    def public_weight(self) -> Tensor:
        return self.weight

    def assign(self, weight: Tensor, bias: Tensor) -> None:
        self.weight.data, self.bias.data = weight.contiguous(), bias


class PointLayer(Layer):
    """A first layer. Its weights for the three coordinates stand apart from those for the features."""

    def __init__(
        self, features: int, outputs: int, keys: Keys, reach: float = 1.0, position_last: bool = False
    ) -> None:
        super().__init__(features, outputs, keys, gain=0.7)
        self.position, self.position_last = nn.Parameter(torch.randn(outputs, 3) * 1.22 / reach), position_last

    def public_weight(self) -> Tensor:
        return torch.cat([self.weight, self.position] if self.position_last else [self.position, self.weight], 1)

    def assign(self, weight: Tensor, bias: Tensor) -> None:
        weight = weight.roll(3, 1) if self.position_last else weight
        self.position.data = weight[:, :3].contiguous()
        super().assign(weight[:, 3:], bias)


class PooledBlock(nn.Module):
    """Three layers and a maximum over each group. Its only norm comes after pooling, where training can afford it."""

    def __init__(self, first: Layer, middle: Layer | None, last: Layer) -> None:
        super().__init__()
        self.first, self.middle, self.last, self._pool = first, middle, last, PooledMLP()
        width = len(first.bias)
        self.register_buffer("_identity", torch.eye(width), persistent=False)
        self.register_buffer("_zeros", torch.zeros(width, 4), persistent=False)

    def forward(self, xyz: Tensor, features: Tensor, centres: Tensor, groups: Groups, backend: Backend) -> Tensor:
        """[batch, groups, outputs], before any activation."""
        return self.last.finish(self._pool(xyz, features, centres, groups, self._layers(), backend))

    def stage(self, rectified: bool, centres: int = 0, radius: float = 0.0, size: int = 0) -> Stage:
        return Stage(self._layers(), self.last.bias, rectified, centres, radius, size)

    def _layers(self) -> Layers:
        """A missing part is filled by one that does nothing."""
        zeros = self.get_buffer("_zeros")
        position = self.first.position if isinstance(self.first, PointLayer) else zeros[:, :3]
        middle = (self.middle.weight, self.middle.bias) if self.middle else (self.get_buffer("_identity"), zeros[:, 3])
        return Layers(position, self.first.weight, self.first.bias, *middle, self.last.weight)


class Head(nn.Module):
    """From a cloud's feature vector, through 512 and 256 units, to the outputs."""

    def __init__(
        self, inputs: int, outputs: int, keys: list[Keys], norms: bool, dropout: float, slope: float = 0
    ) -> None:
        super().__init__()
        self.hidden = nn.ModuleList([Layer(inputs, 512, keys[0], norms, 0.4), Layer(512, 256, keys[1], norms, 0.4)])
        self.output, self.dropout, self.slope = Layer(256, outputs, keys[2], gain=0.4), nn.Dropout(dropout), slope

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.hidden:
            features = self.dropout(F.leaky_relu(layer(features), self.slope))
        return self.output(features)

    def stage(self) -> Stage:
        """With a plain ReLU, the head is a pooled MLP on a single point."""
        first, middle = cast(list[Layer], self.hidden)
        layers = torch.zeros(512, 3), first.weight, first.bias, middle.weight, middle.bias, self.output.weight
        return Stage(Layers(*layers), self.output.bias, rectified=False)


def head_keys(prefix: str = "", first_norm: int = 1) -> list[Keys]:
    norms = [f"{prefix}bn{first_norm}", f"{prefix}bn{first_norm + 1}", None]
    return [Keys(f"{prefix}fc{index}", norm) for index, norm in enumerate(norms, 1)]


class Options(NamedTuple):
    classes: int
    normals: bool = False
    norms: bool = False
    """Add the batch norms that training needs."""
    dropout: float = 0.0


class Sampling(NamedTuple):
    """How a network that samples centres chooses them."""

    starts: Tensor | None = None
    """[batch, levels] from 0 to 1: the point that each level starts from. By default, its first."""
    thinning: int = 1
    """Divides their number, in early training."""


FROM_FIRST = Sampling()


class Network(nn.Module):
    head: Head
    sampling_levels = 0
    neighbours: int | None = None
    """DGCNN's k."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.starts_at_random = False
        """As the public ports' sampling does, in evaluation too."""

    @property
    def architecture(self) -> str:
        return type(self).__name__.lower()

    def refresh(self) -> None:
        """Have the kernels read the weights again, however they were changed."""
        PackCache.generation += 1
        vars(self).pop("_chain", None)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_chain"}

    def forward(self, clouds: Tensor, backend: Backend = Backend.EXACT, sampling: Sampling = FROM_FIRST) -> Tensor:
        """[batch, points, channels] to [batch, classes] logits."""
        if backend.is_compiled_for(clouds) and sampling.thinning == 1 and self._chain and self._chain.is_frozen:
            return self._chain(clouds, backend, sampling.starts)
        return self.layer_by_layer(clouds, backend, sampling)

    def layer_by_layer(self, clouds: Tensor, backend: Backend, sampling: Sampling) -> Tensor:
        raise NotImplementedError

    def stages(self) -> list[Stage]:
        """The whole network as a row of pooled MLPs; empty if it is not one."""
        return []

    @cached_property
    def _chain(self) -> Chain | None:
        return Chain(stages) if not self.options.norms and (stages := self.stages()) else None

    def layers(self) -> list[Layer]:
        return [module for module in self.modules() if isinstance(module, Layer)]
