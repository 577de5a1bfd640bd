"""A hash of all that a model, an attack or a defence does its work with, so that stale results are never reused.

It follows what an object refers to: attributes, weights, closures, and the globals that the user's own code names.
An object with a method `fingerprinted()` is known by what that returns.
"""

import dis
import hashlib
import json
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from importlib.util import resolve_name
from logging import Logger
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

_LIBRARIES = {"advshape", "torch", "numpy", "scipy", *sys.stdlib_module_names}
"""Their code is known by its name. This package declares when its results change."""
_READS_OUTSIDE = {"open", "load", "loads", "loadtxt", "read_text", "read_bytes", "environ", "getenv", "urlopen"}
_MOST_OBJECTS = 200_000


class Fingerprint(NamedTuple):
    digest: str
    doubt: str | None = None
    """What could change the results without changing the digest."""


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def fingerprint(*items: Any) -> Fingerprint:
    walk = _Walk(items)
    return Fingerprint(walk.hash.hexdigest()[:32], walk.doubt)


def local_modules(*items: Any) -> list[ModuleType]:
    """The modules behind the items that are not installed, so that another machine may lack them."""
    return [module for module in _Walk(items).modules if _is_local(module) and module.__name__ != "__main__"]


class _Walk:
    def __init__(self, items: tuple[Any, ...]) -> None:
        self.hash = hashlib.sha256()
        self.doubt: str | None = None
        self.modules: dict[ModuleType, None] = {}
        seen: dict[int, tuple[int, Any]] = {}  # Each item is kept, so that no later one gets its id.
        waiting: list[Any] = [items]
        while waiting:
            item = waiting.pop()
            if item is None or type(item) in (bool, int, float, str, bytes):
                self._add(repr(item))
            elif id(item) in seen and not isinstance(item, tuple):
                self._add(f"again {seen[id(item)][0]}")
            elif len(seen) == _MOST_OBJECTS:
                self.doubt = "it refers to too many objects"
                break
            else:
                if not isinstance(item, tuple):
                    seen[id(item)] = len(seen), item
                parts = self._parts(item)
                self._add(f"{type(item).__name__} of {len(parts)}")
                waiting += parts

    def _add(self, text: str) -> None:
        self.hash.update(text.encode(errors="surrogatepass") + b"\0")

    def _parts(self, item: Any) -> list[Any]:
        if hasattr(type(item), "fingerprinted"):
            return [item.fingerprinted()]
        if isinstance(item, Fingerprint):
            self.doubt = self.doubt or item.doubt
            return [item.digest]
        if isinstance(item, torch.Tensor) and item.layout == torch.strided and not item.is_quantized:
            return [str(item.dtype), tuple(item.shape), hashlib.sha256(tensor_bytes(item)).hexdigest()]
        if isinstance(item, np.ndarray) and not item.dtype.hasobject:
            return [str(item.dtype), item.shape, hashlib.sha256(item.tobytes()).hexdigest()]
        if type(item) in (list, tuple):
            return list(item)
        if type(item) is dict:
            return list(item.items())
        if isinstance(item, set | frozenset):
            return sorted(fingerprint(each) for each in item)
        if isinstance(item, ModuleType):
            return [self._source(item), *(_public(vars(item)) if _is_local(item) else [])]
        if isinstance(item, type | FunctionType | CodeType | BuiltinFunctionType):
            return self._code(item)
        if isinstance(item, staticmethod | classmethod | property):
            return [item.fget if isinstance(item, property) else item.__func__]
        if isinstance(item, Logger):
            return []
        return self._state(item)

    def _state(self, item: Any) -> list[Any]:
        """What pickle would keep of an object is all that it is."""
        if isinstance(item, torch.nn.Module) and not isinstance(item, torch.jit.ScriptModule):
            # Each version of PyTorch has other empty tables of hooks, and flags of its own.
            state = {key: value for key, value in item.__getstate__().items() if key not in vars(torch.nn.Module())}
            hooks = [*item._forward_pre_hooks.values(), *item._forward_hooks.values()]
            return [type(item), state, hooks, dict(item._parameters), dict(item._buffers), dict(item._modules)]
        try:
            reduced = item.__reduce_ex__(4)
        except Exception:  # Each thing that can't be pickled raises its own.
            self.doubt = f"it holds a {type(item).__name__}"
            return []
        if isinstance(reduced, str):
            return [reduced]
        return [type(item), *reduced[:3], *(list(rest or ()) for rest in reduced[3:5])]

    def _code(self, item: Any) -> list[Any]:
        if isinstance(item, CodeType):
            return [item.co_code, item.co_consts, item.co_names]
        home = sys.modules.get(item.__module__)
        captured = [_contents(cell) for cell in getattr(item, "__closure__", None) or ()]
        if home and home.__name__ != "__main__" and not _is_local(home):
            return [item.__qualname__, self._source(home), *captured, getattr(item, "__self__", None)]
        if isinstance(item, type):
            return [home and self._source(home), item.__bases__, *_public(vars(item))]
        if isinstance(item, BuiltinFunctionType):  # A method of some object.
            return [item.__qualname__, item.__self__]
        names = _names_in(item.__code__)
        if item.__name__ != "__init__" and _READS_OUTSIDE & names.keys():
            self.doubt = f"{item.__qualname__} may read a file or the environment"
        used = [item.__globals__[name] for name in names if name in item.__globals__]
        used += [self._imported(name, item) for name, is_import in names.items() if is_import]
        return [home and self._source(home), item.__code__, item.__defaults__, item.__kwdefaults__, *captured, *used]

    def _imported(self, name: str, function: FunctionType) -> ModuleType | None:
        """A module that is imported inside a function."""
        package = function.__globals__.get("__package__")
        module = sys.modules.get(name) or (sys.modules.get(resolve_name(f".{name}", package)) if package else None)
        if module is None and name.partition(".")[0] not in _LIBRARIES:
            self.doubt = f"{function.__qualname__} imports {name}"
        return module

    def _source(self, module: ModuleType) -> str:
        """The main script's text also holds much that the results don't depend on."""
        self.modules[module] = None
        path = _file(module)
        if path is None or module.__name__ == "__main__" or module.__name__.partition(".")[0] in _LIBRARIES:
            return ""
        return _file_digest(path, path.stat().st_mtime_ns)


def tensor_bytes(tensor: torch.Tensor) -> bytes:
    return tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes()


def _public(namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Functions and values, without what Python itself keeps in a class or a module."""
    return [
        (name, value)
        for name, value in namespace.items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return None


def _names_in(code: CodeType) -> dict[str, bool]:
    """The names that code uses, and whether it imports each."""
    names = dict.fromkeys(code.co_names, False)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names |= _names_in(inner)
    return names | {step.argval: True for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"}


@cache
def _file_digest(path: Path, version: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _file(module: ModuleType) -> Path | None:
    path = Path(vars(module).get("__file__") or "")
    return path if path.is_file() else None


@cache
def _is_local(module: ModuleType) -> bool:
    path = _file(module)
    if path is None or module.__name__.partition(".")[0] == "advshape":
        return False
    is_installed = bool({"site-packages", "dist-packages"} & set(path.parts))
    return not is_installed and not path.resolve().is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
