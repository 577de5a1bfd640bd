"""The code that a run's results depend on: it is hashed, and the user's own is sent along to the workers."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from advshape.errors import InputError

_PACKAGE = Path(__file__).resolve().parent.parent


@cache
def package_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))).hexdigest()[:16]


def code_digest(objects: Iterable[Any]) -> str:
    """Of the modules that define the objects, and of the user's other modules that those use."""
    objects, sources = list(objects), set()
    for module in _with_imports(objects):
        if (
            (path := _file(module))
            and not path.is_relative_to(_PACKAGE)
            and module.__name__.partition(".")[0] != "torch"
        ):
            sources.add(path.read_bytes())
    for item in objects:
        if not _file(sys.modules.get(_home(item))):  # As in a notebook.
            for _, function in (
                inspect.getmembers(type(item), inspect.isfunction) if not inspect.isfunction(item) else [("", item)]
            ):
                sources.add(
                    function.__code__.co_code
                    + repr([c for c in function.__code__.co_consts if not inspect.iscode(c)]).encode()
                )
    return hashlib.sha256(b"".join(sorted(sources))).hexdigest()[:16]


def pickled(value: Any, objects: Iterable[Any]) -> bytes:
    """`value` with the source of those `objects` that are not installed, so that a worker needs no copy of them."""
    import cloudpickle

    modules = [module for module in _with_imports(objects) if _is_local(module) and module.__name__ != "__main__"]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # Each unpicklable thing raises its own.
        raise InputError(f"the model or a plug-in can't be sent to workers ({error}). Pass --workers 0.") from error
    finally:
        for module in modules:
            with suppress(ValueError):
                cloudpickle.unregister_pickle_by_value(module)


def _home(item: Any) -> str:
    if isinstance(item, ModuleType):
        return item.__name__
    return str(item.__module__ if inspect.isclass(item) or inspect.isfunction(item) else type(item).__module__)


def _file(module: ModuleType | None) -> Path | None:
    path = Path(vars(module).get("__file__") or "") if module else Path()
    return path.resolve() if path.is_file() else None


def _is_local(module: ModuleType) -> bool:
    path, installed = _file(module), (_PACKAGE, Path(sysconfig.get_path("stdlib")).resolve())
    return (
        path is not None
        and not {"site-packages", "dist-packages"} & set(path.parts)
        and not any(map(path.is_relative_to, installed))
    )


def _with_imports(objects: Iterable[Any]) -> list[ModuleType]:
    found = {name: sys.modules[name] for name in map(_home, objects) if name in sys.modules}
    waiting = [module for module in found.values() if _is_local(module)]
    while waiting:
        for name in map(_home, list(vars(waiting.pop()).values())):
            if name not in found and name in sys.modules and _is_local(sys.modules[name]):
                waiting.append(found.setdefault(name, sys.modules[name]))
    return list(found.values())
