"""Saving a trained model so that it loads wherever the one that it started from did."""

from pathlib import Path
from typing import Any

from torch import Tensor

from advshape.models.checkpoints import read_checkpoint, write_checkpoint
from advshape.models.model_file import halved, is_safetensors, save_model
from advshape.models.victim import Victim
from advshape.models.zoo.layouts import in_layout_of, network_from
from advshape.models.zoo.network import Network


def save_trained(out: Path, weights: dict[str, Tensor], card: dict[str, Any], start: Victim | None) -> None:
    """A user's module or checkpoint keeps its keys and precision, and is a PyTorch file unless `out` is safetensors."""
    source = Path(start.name) if start and list(start.classes) == card["classes"] else None
    if source and source.is_file() and not is_safetensors(source):
        weights = in_layout_of(read_checkpoint(source), network_from(weights))
    elif start and not isinstance(start.module, Network):
        source = None
    else:
        return save_model(out, halved(weights), card)
    return save_model(out, weights, card) if out.suffix == ".safetensors" else write_checkpoint(out, weights, source)
