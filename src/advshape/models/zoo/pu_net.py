"""PU-Net (Yu et al., "PU-Net: Point Cloud Upsampling Network", CVPR 2018), in the form of IF-Defense's weights."""

from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor, nn

from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import ball_query, farthest_points, take
from advshape.kernels.linear import PointwiseProduct
from advshape.kernels.neighbours import nearest
from advshape.models.zoo.network import Keys, Layer, PointLayer, PooledBlock

RADII = 0.05, 0.1, 0.2, 0.3
BRANCHES = 4
_GROUP_SIZE = 32


def _keys(prefix: str, index: int = 0) -> Keys:
    return Keys(f"{prefix}.layer{index}.conv", None, 2)


class _Pointwise(Layer):
    def __init__(self, inputs: int, outputs: int, keys: Keys) -> None:
        super().__init__(inputs, outputs, keys)
        self._product = PointwiseProduct()

    def applied(self, rows: Tensor, backend: Backend) -> Tensor:
        return self.finish(self._product(rows, self.weight, backend))


def _level(number: int) -> PooledBlock:
    width = 32 << number
    first, middle, last = (_keys(f"SA_modules.{number}.mlps.0", index) for index in range(3))
    features = width if number else 0
    return PooledBlock(PointLayer(features, width, first), Layer(width, width, middle), Layer(width, 2 * width, last))


def _branch(number: int) -> nn.ModuleList:
    prefix = f"FC_Modules.{number}"
    return nn.ModuleList([_Pointwise(259, 256, _keys(prefix, 0)), _Pointwise(256, 128, _keys(prefix, 1))])


class PUNet(nn.Module):
    """Each point gathers features at four scales, and each branch makes a new point of them."""

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(map(_level, range(len(RADII))))
        self.narrowing = nn.ModuleList(_Pointwise(128 << i, 64, _keys(f"FP_Modules.{i}.mlp")) for i in range(3))
        self.branches = nn.ModuleList(map(_branch, range(BRANCHES)))
        self.hidden = _Pointwise(128, 64, _keys("pcd_layer.0"))
        self.output = Layer(64, 3, _keys("pcd_layer.1"))

    def forward(self, clouds: Tensor, starts: Tensor, ratio: int, backend: Backend) -> Tensor:
        """[batch, points, 3] to `ratio` times as many. `starts` are those of `farthest_points`, [batch, 4]."""
        features = self._features(clouds, starts, backend)
        made = []
        for branch in self.branches[:ratio]:
            rows = features
            for layer in (*cast(nn.ModuleList, branch), self.hidden):
                rows = cast(_Pointwise, layer).applied(rows, backend).relu()
            made.append(self.output(rows))
        return torch.cat(made, 1)

    def _features(self, clouds: Tensor, starts: Tensor, backend: Backend) -> Tensor:
        xyz, features = clouds, clouds[..., :0]
        gathered = [clouds]
        for number, (level, radius) in enumerate(zip(self.levels, RADII, strict=True)):
            centres = take(xyz, farthest_points(xyz, clouds.shape[1] >> number, backend, starts[:, number]))
            groups = ball_query(xyz, centres, radius, _GROUP_SIZE, backend)
            features = level(xyz, features, centres, groups, backend).relu()
            xyz = centres
            if number == 0:
                # These stay in the order of their centres, which is not the points'. The weights were trained so.
                gathered.append(features)
            else:
                # The layer commutes with the interpolation, and there are fewer centres than points.
                narrowed = cast(_Pointwise, self.narrowing[number - 1]).applied(features, backend)
                gathered.append(_interpolated(clouds, centres, narrowed, backend).relu())
        return torch.cat(gathered, 2)


def _interpolated(points: Tensor, centres: Tensor, features: Tensor, backend: Backend) -> Tensor:
    """From each point's three nearest centres, by the inverse of the squared distance."""
    rows = nearest(points, centres, 3, backend)
    weights = 1 / ((take(centres, rows) - points[:, :, None]).square().sum(3, keepdim=True) + 1e-8)
    return (take(features, rows) * (weights / weights.sum(2, keepdim=True))).sum(2)


def pu_net_from(state: Mapping[str, Tensor]) -> PUNet:
    """The frozen network. Every tensor must find its place."""
    with torch.random.fork_rng(devices=[]):
        network = PUNet()
    unused = dict(state)
    for layer in (module for module in network.modules() if isinstance(module, Layer)):
        weight = _taken(unused, f"{layer.keys.layer}.weight", (*layer.public_weight().shape, 1, 1))
        layer.assign(weight.flatten(1), _taken(unused, f"{layer.keys.layer}.bias", layer.bias.shape))
    if unused:
        raise InputError(f"it also has '{min(unused)}'.")
    return network.eval().requires_grad_(False)


def _taken(state: dict[str, Tensor], key: str, shape: tuple[int, ...]) -> Tensor:
    if key not in state:
        raise InputError(f"it lacks '{key}'.")
    tensor = state.pop(key).float()
    if tensor.shape != shape:
        raise InputError(f"'{key}' is {list(tensor.shape)}, not {list(shape)}.")
    if not tensor.isfinite().all():
        raise InputError(f"'{key}' holds values that are not finite.")
    return tensor
