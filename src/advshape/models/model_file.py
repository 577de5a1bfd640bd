"""advshape's own model files: half-precision safetensors, with a JSON card in the metadata."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from advshape.atomic import replacing
from advshape.errors import InputError

FORMAT = 1
_CARD_KEY = "advshape"


def save_model(path: Path, tensors: dict[str, Tensor], card: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(save(tensors, {_CARD_KEY: json.dumps({"format": FORMAT, **card})}))


def halved(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Half precision for all but the norms' variances, which can lie outside its range."""
    return {key: (value if key.endswith("_var") else value.half()).contiguous() for key, value in tensors.items()}


def is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"


def read_model(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the card, which is empty for a file that another tool wrote."""
    try:
        with safe_open(path, "pt") as file:
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
            card = json.loads((file.metadata() or {}).get(_CARD_KEY, "{}"))
    except (SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: not a whole safetensors file ({error}).") from error
    if card.get("format", FORMAT) > FORMAT:
        raise InputError(f"{path}: written by a newer advshape (model format {card['format']}). Upgrade to read it.")
    return tensors, card
