"""A function from NumPy clouds to scores or labels: TensorFlow, JAX, or a client of some service."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class FunctionModule(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, clouds: Tensor) -> Any:
        # A copy, since the function may change its argument.
        return _as_arrays(self.function(clouds.detach().cpu().numpy().copy()))


def _as_arrays(output: Any) -> Any:
    """A list has an entry for each cloud, unless its entries are whole outputs."""
    if isinstance(output, Mapping):
        return {key: _as_arrays(value) for key, value in output.items()}
    if isinstance(output, tuple | list) and any(np.ndim(item) > 1 for item in output):
        return [_as_arrays(item) for item in output]
    return output if torch.is_tensor(output) or output is None else np.array(output)
