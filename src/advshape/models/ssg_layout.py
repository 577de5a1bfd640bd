"""Converts SSG to and from the key layout of the public PyTorch ports."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from advshape.models.ssg import SSG

_NORM_KEYS = ("weight", "bias", "running_mean", "running_var")
_EPSILON = 1e-5
SIGNATURE = "sa1.mlp_convs.0.weight"


def _folded(state: Mapping[str, Tensor], layer: str, norm: str | None) -> tuple[Tensor, Tensor]:
    """A layer's weight and bias with its norm applied. A negative scale flips the weights, ahead of any pooling."""
    weight, bias = state[f"{layer}.weight"].float().flatten(1), state[f"{layer}.bias"].float()
    if norm is None:
        return weight, bias
    gain, shift, mean, variance = (state[f"{norm}.{key}"].float() for key in _NORM_KEYS)
    scale = gain / (variance + _EPSILON).sqrt()
    return weight * scale[:, None], (bias - mean) * scale + shift


def from_public(state: Mapping[str, Tensor]) -> SSG:
    """A frozen network. Raises KeyError or RuntimeError if the tensors are not an SSG's."""
    ours = {}
    for level in range(3):
        source, name = f"sa{level + 1}", f"levels.{level}"
        for index, part in enumerate(("first", "middle", "last")):
            layer = _folded(state, f"{source}.mlp_convs.{index}", f"{source}.mlp_bns.{index}")
            ours[f"{name}.{part}"], ours[f"{name}.{part}_bias"] = layer
        first = ours.pop(f"{name}.first")
        ours[f"{name}.position"], ours[f"{name}.feature"] = first[:, :3], first[:, 3:]
    for name, source, norm in (("hidden.0", "fc1", "bn1"), ("hidden.1", "fc2", "bn2"), ("output", "fc3", None)):
        ours[f"{name}.weight"], ours[f"{name}.bias"] = _folded(state, source, norm)
    with torch.random.fork_rng(devices=[]):
        network = SSG(len(ours["output.bias"]))
    network.load_state_dict(ours)
    return network.eval().requires_grad_(False)


def to_public(network: SSG) -> dict[str, Tensor]:
    """Tensors that the public ports load as they are. Norms that the network lacks do nothing."""
    state = {}

    def add(layer: str, weight: Tensor, bias: Tensor, norm_name: str, norm: nn.Module | None) -> None:
        state[f"{layer}.weight"], state[f"{layer}.bias"] = weight, bias
        if not isinstance(norm, nn.BatchNorm1d):
            norm = nn.BatchNorm1d(len(bias))
        state.update({f"{norm_name}.{key}": getattr(norm, key) for key in _NORM_KEYS})

    for name, level in zip(("sa1", "sa2", "sa3"), network.levels, strict=True):
        own = dict(level.named_parameters())
        own["first"] = torch.cat([own["position"], own["feature"]], 1)
        for index, part in enumerate(("first", "middle", "last")):
            norm = dict(level.named_children()).get("norm") if part == "last" else None
            weight = own[part][..., None, None]
            add(f"{name}.mlp_convs.{index}", weight, own[f"{part}_bias"], f"{name}.mlp_bns.{index}", norm)
    for index, (layer, norm) in enumerate(zip(network.hidden, network.hidden_norms, strict=True), 1):
        add(f"fc{index}", layer.get_parameter("weight"), layer.get_parameter("bias"), f"bn{index}", norm)
    state["fc3.weight"], state["fc3.bias"] = network.output.weight, network.output.bias
    return {key: value.detach().cpu() for key, value in state.items()}
