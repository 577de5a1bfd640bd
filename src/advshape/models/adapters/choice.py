"""Which adapter an object or a file needs. Files go by their content, whatever they are called."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from advshape.errors import InputError
from advshape.models.adapters.exported import Exported
from advshape.models.adapters.function import FunctionModule
from advshape.models.adapters.onnx_graph import Onnx
from advshape.models.adapters.torch_graphs import ExportedProgram, TorchScript, is_exported

_ONNX_START = b"\x08"
"""Its first field, the version of the format."""


def as_module(model: Any) -> nn.Module:
    if isinstance(model, torch.jit.ScriptModule):
        return TorchScript.of(model)
    if isinstance(model, torch.export.ExportedProgram) or is_exported(model):
        return ExportedProgram.of(model)
    if isinstance(model, nn.Module):
        return model
    if type(model).__name__ == "InferenceSession":
        return Onnx.of(model)
    if isinstance(model, type):
        raise InputError(f"a model is an instance of {model.__name__}, and not the class itself.")
    if not callable(model):
        raise InputError(f"a model is a torch.nn.Module, an exported one or a function, not a {type(model).__name__}.")
    return FunctionModule(model)


def read_exported(path: Path, trusted: bool) -> Exported | None:
    """None if the file is of another kind."""
    members = _members(path)
    if "constants.pkl" in members:
        return _read(path, "a TorchScript file", lambda: TorchScript(path.read_bytes()), trusted)
    if members & {"archive_format", "serialized_exported_program.json"}:
        return _read(path, "a torch.export file", lambda: ExportedProgram(path.read_bytes()), trusted)
    with path.open("rb") as file:
        is_onnx = file.read(1) == _ONNX_START or (path.suffix.lower() == ".onnx" and not members)
    return _read(path, "an ONNX file", lambda: Onnx.read(path), may_load=True) if is_onnx else None


def _members(path: Path) -> set[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return set()


def _read(path: Path, kind: str, load: Callable[[], Exported], may_load: bool) -> Exported:
    if not may_load:
        raise InputError(
            f"{path}: {kind} can run any code when it is loaded. Pass --trust-model if you trust its source, "
            "or use ONNX or a state dict, which can't."
        )
    try:
        return load()
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # Each reader has its own for a damaged file.
        raise InputError(f"{path}: can't load it as {kind}: {' '.join(str(error).split())[:200]}") from error
