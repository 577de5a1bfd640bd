"""Finds the class scores in whatever a user's model returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from advshape.errors import InputError

_KEYS = ("logits", "logit", "pred", "prediction", "scores", "out", "output", "log_probs", "probs")


def class_scores(output: Any, batch: int, classes: Sequence[str], model: str) -> Tensor:
    """[batch, classes]. Labels, as numbers or names, become one-hot rows."""
    if isinstance(output, Mapping):
        output = [*(output[key] for key in _KEYS if key in output), *output.values()]
    if isinstance(output, tuple | list) and output and all(isinstance(item, str | int) for item in output):
        output = np.array(output)
    parts = output if isinstance(output, tuple | list) else [output]
    arrays = [item for item in parts if isinstance(item, Tensor | np.ndarray)]
    wanted = (batch, len(classes))
    for item in arrays:
        # `squeeze()` takes the batch away if it has one cloud.
        if item.shape == wanted or (batch == 1 and item.shape == wanted[1:]):
            return torch.as_tensor(item).float().reshape(wanted)
    for item in arrays:
        is_one_each = item.shape in ((batch,), (batch, 1)) or (batch == 1 and not item.shape)
        if is_one_each and (numbers := _class_numbers(item.reshape(-1).tolist(), classes, model)):
            device = item.device if isinstance(item, Tensor) else None
            return one_hot(torch.tensor(numbers, device=device), len(classes)).float()
    found = ", ".join(str(list(item.shape)) for item in arrays) or "no tensor"
    raise InputError(f"{model} returned {found}, but its {len(classes)} classes need {list(wanted)}; see --classes.")


def _class_numbers(labels: list[Any], classes: Sequence[str], model: str) -> list[int] | None:
    labels = [label.decode() if isinstance(label, bytes) else label for label in labels]
    if not all(isinstance(label, str | int) or (isinstance(label, float) and label.is_integer()) for label in labels):
        return None
    for label in labels:
        if label not in classes and label not in range(len(classes)):
            raise InputError(f"{model} answered {label!r}, which is not among its {len(classes)} classes.")
    return [classes.index(label) if isinstance(label, str) else int(label) for label in labels]
