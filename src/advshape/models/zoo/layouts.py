"""Converts networks to and from the key layouts of the public PyTorch ports."""

import re
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from advshape.errors import InputError
from advshape.models.zoo.dgcnn import DGCNN
from advshape.models.zoo.network import Layer, Network, Options
from advshape.models.zoo.pointnet import PointNet
from advshape.models.zoo.pointnet2 import MSG, SSG

ARCHITECTURES: dict[str, Callable[[Options], Network]] = {"ssg": SSG, "msg": MSG, "pointnet": PointNet, "dgcnn": DGCNN}
_FIRST_LAYERS = {"sa1.mlp_convs.0": "ssg", "sa1.conv_blocks.0.0": "msg", "feat.conv1": "pointnet", "conv1.0": "dgcnn"}
_NORM_KEYS = ("weight", "bias", "running_mean", "running_var")
_EPSILON = 1e-5
State = Mapping[str, Tensor]


def network_from(state: State) -> Network:
    """The frozen network that the keys describe. Every tensor must find its place."""
    with torch.random.fork_rng(devices=[]):
        network = _blank_network(state)
    # DGCNN's ports store each norm under two names.
    aliases = r"bn[1-7]\." if isinstance(network, DGCNN) else "$"
    unused = {key for key in state if not key.endswith("num_batches_tracked") and not re.match(aliases, key)}
    for layer in network.layers():
        name, norm = _spelling(state, layer.keys.layer, layer.keys.norm)
        try:
            weight, bias = _folded(state, name, norm)
        except (KeyError, RuntimeError, IndexError) as error:
            raise _near_miss(network, f"layer '{name}' is missing or incomplete") from error
        if weight.shape != layer.public_weight().shape or bias.shape != layer.bias.shape:
            raise _near_miss(network, f"'{name}' is {list(weight.shape)}, not {list(layer.public_weight().shape)}")
        if not (weight.isfinite().all() and bias.isfinite().all()):
            raise _near_miss(network, f"'{name}' holds values that are not finite")
        layer.assign(weight, bias)
        unused -= {f"{owner}.{key}" for owner in (name, norm) for key in _NORM_KEYS}
    if unused:
        raise _near_miss(network, f"it also has '{min(unused)}'")
    return network.eval().requires_grad_(False)


def _blank_network(state: State) -> Network:
    def shape(name: str) -> tuple[int, ...]:
        return tuple(state.get(f"{_spelling(state, name, None)[0]}.weight", torch.empty(())).shape)

    first, output = next((name for name in _FIRST_LAYERS if shape(name)[1:]), None), shape("fc3") or shape("linear3")
    if first is None or not output:
        found = ", ".join(list(dict.fromkeys(key.rpartition(".")[0] for key in state))[:6]) or "no tensors"
        raise InputError(
            f"its keys match no known PointNet, PointNet++ or DGCNN layout. It has {found}, ...\n"
            "Name its code, as in --model model.py:Net --weights FILE."
        )
    kind = _FIRST_LAYERS[first]
    options = Options(classes=output[0], normals=shape(first)[1] == (12 if kind == "dgcnn" else 6))
    if kind == "pointnet":
        return PointNet(options, bool(shape("feat.stn.conv1")), bool(shape("feat.fstn.conv1")))
    return DGCNN(options, *shape("conv5.0")[:1]) if kind == "dgcnn" else ARCHITECTURES[kind](options)


def _near_miss(network: Network, fault: str) -> InputError:
    return InputError(
        f"it looks like {type(network).__name__}, but {fault}. For a variant, use --model model.py:Net --weights FILE."
    )


def _spelling(state: State, layer: str, norm: str | None) -> tuple[str, str | None]:
    """Some ports put a layer and its norm in one `Sequential`, and some have no norms."""
    if f"{layer}.0.weight" in state:
        layer, norm = f"{layer}.0", f"{layer}.1"
    return layer, norm if f"{norm}.running_var" in state else None


def _folded(state: State, layer: str, norm: str | None) -> tuple[Tensor, Tensor]:
    """A layer's weight and bias with its norm applied. A negative scale flips the weights, ahead of any pooling."""
    weight = state[f"{layer}.weight"].float().flatten(1)
    bias = state.get(f"{layer}.bias", torch.zeros(len(weight))).float()
    if norm is None:
        return weight.clone(), bias.clone()
    gain, shift, mean, variance = (state[f"{norm}.{key}"].float() for key in _NORM_KEYS)
    scale = gain / (variance + _EPSILON).sqrt()
    return weight * scale[:, None], (bias - mean) * scale + shift


def in_layout_of(original: State, network: Network) -> dict[str, Tensor]:
    """A frozen network's weights under the keys of the checkpoint that it began as, whose norms are kept."""
    state = dict(original)
    for layer in network.layers():
        name, norm = _spelling(original, layer.keys.layer, layer.keys.norm)
        weight, bias = layer.public_weight(), layer.bias.data
        if norm:
            gain, shift, mean, variance = (original[f"{norm}.{key}"].float() for key in _NORM_KEYS)
            gain = gain.where(gain.abs() > 1e-6, 1e-6)
            scale = gain / (variance + _EPSILON).sqrt()
            weight, bias = weight / scale[:, None], (bias - shift) / scale + mean
            state[f"{norm}.weight"] = gain
            if f"{name}.bias" not in original:
                state[f"{norm}.running_mean"] = mean - bias
            if isinstance(network, DGCNN) and f"{(alias := f'bn{name[4]}')}.weight" in original:
                state |= {f"{alias}.{key}": state[f"{norm}.{key}"].clone() for key in _NORM_KEYS}
        state[f"{name}.weight"] = weight.reshape(original[f"{name}.weight"].shape).contiguous()
        if f"{name}.bias" in original:
            state[f"{name}.bias"] = bias
    return state


def public_state(network: Network) -> dict[str, Tensor]:
    """The network's tensors under the public ports' keys. Norms that it lacks are written so as to do nothing."""
    return {key: value.detach().cpu() for layer in network.layers() for key, value in _public_layer(layer).items()}


def _public_layer(layer: Layer) -> dict[str, Tensor]:
    keys, weight = layer.keys, layer.public_weight()
    tensors = {f"{keys.layer}.weight": weight.view(*weight.shape, *[1] * keys.kernel_dims)}
    if keys.has_bias:
        tensors[f"{keys.layer}.bias"] = layer.bias
    if keys.norm:
        norm = layer.norm or nn.BatchNorm1d(len(weight), device=weight.device)
        tensors |= {f"{keys.norm}.{key}": getattr(norm, key) for key in _NORM_KEYS}
        if not keys.has_bias:
            tensors[f"{keys.norm}.running_mean"] = tensors[f"{keys.norm}.running_mean"] - layer.bias
    return tensors
