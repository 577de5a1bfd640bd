"""Other people's PyTorch checkpoints. Pickled code is never run, unless the file is trusted."""

import io
import pickle
import re
import warnings
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path, PosixPath, PurePosixPath
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advshape.atomic import replacing
from advshape.errors import InputError
from advshape.models.model_file import is_safetensors, read_model

_WRAPPERS = ("model_state_dict", "state_dict", "model_state", "model", "net", "network", "base_model", "weights")
_PREFIXES = re.compile(r"^((module|_orig_mod)\.)+")
"""What DataParallel and torch.compile put before every key."""
_COUNTERS = ("num_batches_tracked", "n_averaged", "total_ops", "total_params")
"""Kept by norms, weight averaging and profilers. No answer depends on them."""
State = dict[str, Tensor]


def _blank_array(*_: Any) -> Any:
    return np.empty(0)


_HARMLESS: list[Any] = [
    *((np.float64(0).__reduce__()[0], f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    *((_blank_array, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
    # An array may be filled, but its constructor can forge pointers, so it goes by a name that no pickle can spell.
    (_blank_array, "numpy.ndarray"),
    (np.ndarray, "numpy.\nndarray"),
    np.dtype,
    *{type(np.dtype(kind)) for kind in "?bhilqBHILQefdU"},
    Namespace,
    SimpleNamespace,
    PosixPath,
    PurePosixPath,
]


def read_checkpoint(path: Path, trusted: bool = False) -> State:
    """The tensors in a file that `torch.save` wrote, out of their wrapper and without a common prefix."""
    return state_in(load_pickle(path, trusted), path)


def state_in(content: Any, path: Path) -> State:
    if isinstance(content, nn.Module):
        content = content.state_dict()
    if not isinstance(content, Mapping):
        raise InputError(f"{path}: it holds a {type(content).__name__}, not a state dict.")
    state = _unwrapped(content)
    return {name: state[key] for key, name in _plain_names(state).items()}


def write_checkpoint(path: Path, tensors: State, like: Path | None) -> None:
    """Save a state dict, with the wrapper and prefix of the checkpoint `like`."""
    content = load_pickle(like) if like else dict(tensors)
    state = _unwrapped(content)
    state.update({key: tensors.get(name, state[key]) for key, name in _plain_names(state).items()})
    write_tensors(path, content)


def load_weights(module: nn.Module, path: Path, trusted: bool) -> None:
    """Every tensor of the module must be in the file, and the other way round."""
    if not path.is_file():
        raise InputError(f"{path}: no such file of weights.")
    found = state_in(read_model(path)[0], path) if is_safetensors(path) else read_checkpoint(path, trusted)
    own = module.state_dict()
    names = _plain_names(own)
    found = _part_for(next(iter(names.values()), ""), found)
    advice = "Check the model's settings."
    for key, name in names.items():
        if name not in found:
            raise InputError(f"{path}: it lacks the model's '{key}'. {advice}")
        if found[name].shape != own[key].shape:
            shapes = f"{list(found[name].shape)}, but the model's is {list(own[key].shape)}"
            raise InputError(f"{path}: '{key}' is {shapes}. {advice}")
    if unused := found.keys() - names.values():
        raise InputError(f"{path}: the model has no place for its '{min(unused)}'. {advice}")
    module.load_state_dict(own | {key: found[name] for key, name in names.items()})


def _part_for(name: str, state: State) -> State:
    """A training wrapper keeps the model under a prefix, beside tensors of its own."""
    prefixes = [key.removesuffix(name) for key in state if key.endswith(f".{name}")]
    if name in state or len(prefixes) != 1:
        return state
    return {key.removeprefix(prefixes[0]): value for key, value in state.items() if key.startswith(prefixes[0])}


def write_tensors(path: Path, content: Any) -> None:
    """Through memory, since PyTorch's own writer hides a full disk behind an error of its own."""
    torch.save(content, written := io.BytesIO())
    with replacing(path) as draft:
        draft.write_bytes(written.getvalue())


def _unwrapped(content: Any) -> Any:
    """The state dict under a usual key, or else the largest one."""
    inner = {key: value.state_dict() if isinstance(value, nn.Module) else value for key, value in content.items()}
    states = {key: _unwrapped(value) for key, value in inner.items() if isinstance(value, Mapping)}
    usual = (states[key] for key in _WRAPPERS if _plain_names(states.get(key, {})))
    return next(usual, None) or max([content, *states.values()], key=lambda state: len(_plain_names(state)))


def _plain_names(state: Mapping[Any, Any]) -> dict[str, str]:
    """Each weight's key, and that key without what wrappers have put before it."""
    keys = [key for key, value in state.items() if isinstance(key, str) and isinstance(value, Tensor)]
    names = {key: _PREFIXES.sub("", key).replace("._orig_mod.", ".") for key in keys if not key.endswith(_COUNTERS)}
    while len({name.partition(".")[0] for name in names.values()}) == 1 and all("." in n for n in names.values()):
        names = {key: name.partition(".")[2] for key, name in names.items()}
    return names


def load_pickle(path: Path, trusted: bool = False) -> Any:
    try:
        with torch.serialization.safe_globals(_HARMLESS), warnings.catch_warnings(action="ignore"):
            return torch.load(path, weights_only=not trusted, map_location="cpu")
    except OSError as error:
        raise InputError(f"{path}: can't read it: {error.strerror}.") from error
    except Exception as error:  # A damaged file can fail anywhere in the unpickler.
        if trusted and isinstance(error, ImportError | AttributeError):
            raise InputError(f"{path}: it needs code that can't be imported here: {error}") from error
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise InputError(
                f"{path}: it holds pickled code, which could do anything when loaded, and so is not run. "
                "Save its state_dict() instead, or pass --trust-model if you trust its source."
            ) from error
        raise InputError(f"{path}: not a PyTorch checkpoint, or a damaged one.") from error
