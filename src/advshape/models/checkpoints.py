"""Other people's PyTorch checkpoints. No pickled code is ever run."""

import io
import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advshape.atomic import replacing
from advshape.errors import InputError

_WRAPPERS = ("model_state_dict", "state_dict", "model", "net")
_SCALAR = np.float64(0).__reduce__()[0]
_NUMPY_SCALARS: list[Any] = [
    *((_SCALAR, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    np.dtype,
    *(type(np.dtype(kind)) for kind in (np.float64, np.float32, np.int64)),
]


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """The tensors in a file that `torch.save` wrote, out of their wrapper and without a `module.` prefix."""
    state = _unwrapped(_load(path))
    return {str(key).removeprefix("module."): value for key, value in state.items() if isinstance(value, Tensor)}


def write_checkpoint(path: Path, tensors: dict[str, Tensor], like: Path | None) -> None:
    """Save a state dict, with the wrapper and prefix of the checkpoint `like`."""
    content = _load(like) if like else dict(tensors)
    state = _unwrapped(content)
    state.update({key: tensors.get(key.removeprefix("module."), value) for key, value in state.items()})
    write_tensors(path, content)


def write_tensors(path: Path, content: Any) -> None:
    """Through memory, since PyTorch's own writer hides a full disk behind an error of its own."""
    torch.save(content, written := io.BytesIO())
    with replacing(path) as draft:
        draft.write_bytes(written.getvalue())


def _unwrapped(content: dict[str, Any]) -> dict[str, Any]:
    return next((content[key] for key in _WRAPPERS if isinstance(content.get(key), Mapping)), content)


def _load(path: Path) -> dict[str, Any]:
    try:
        with torch.serialization.safe_globals(_NUMPY_SCALARS), warnings.catch_warnings(action="ignore"):
            content = torch.load(path, weights_only=True, map_location="cpu")
    except OSError as error:
        raise InputError(f"{path}: can't read it: {error.strerror}.") from error
    except Exception as error:  # A damaged file can fail anywhere in the unpickler.
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise InputError(
                f"{path}: it holds pickled code, which is never run. Save its state_dict() instead."
            ) from error
        raise InputError(f"{path}: not a PyTorch checkpoint, or a damaged one.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: it holds a {type(content).__name__}, not a state dict.")
    return content
