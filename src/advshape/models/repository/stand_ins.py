"""Answers a repository's imports of CUDA operators, and of packages that only its training needs."""

import importlib
from collections.abc import Sequence
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from advshape.errors import InputError
from advshape.models.operators import (
    knn_cuda,
    pointnet2_cuda,
    pointnet2_ext,
    pointnet2_modules,
    pointnet2_utils,
    pytorch3d_ops,
)

_EXTENSION = (pointnet2_cuda, pointnet2_ext)
_PACKAGES: dict[str, Sequence[ModuleType]] = {
    "pointnet2_ops": (),
    "pointnet2_ops.pointnet2_utils": (pointnet2_utils,),
    "pointnet2_ops.pointnet2_modules": (pointnet2_modules,),
    "pointnet2": (),
    "pointnet2.pointnet2_utils": (pointnet2_utils,),
    "pointnet2.utils": (),
    "pointnet2.utils.pointnet2_utils": (pointnet2_utils,),
}
"""Their Python code is used if it is there, since some repositories have changed it."""
_COMPILED: dict[str, Sequence[ModuleType]] = {
    "pointnet2_cuda": (pointnet2_cuda,),
    "pointnet2_batch_cuda": (pointnet2_cuda,),
    "knn_cuda": (knn_cuda,),
}
OPERATOR_PACKAGES = {"pointnet2_ops", "pointnet2", "pytorch3d", *_COMPILED}


class StandIns(MetaPathFinder, Loader):
    def __init__(self, root: Path, on_gpu: bool, missing: Sequence[str]) -> None:
        self._root = root
        self._on_gpu = on_gpu
        self._missing = missing
        self.replaced = {name for name in OPERATOR_PACKAGES if not _can_run(name, on_gpu)}

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        sources = self._sources(name, path)
        if sources is None:
            return None
        return ModuleSpec(name, self, loader_state=sources, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        name = module.__name__
        for source in module.__spec__.loader_state:
            vars(module).update({key: value for key, value in vars(source).items() if not key.startswith("_")})
        vars(module)["__getattr__"] = lambda key: self._attribute(name, key)

    def _sources(self, name: str, path: Sequence[str] | None) -> Sequence[ModuleType] | None:
        parts = name.split(".")
        if parts[0] in self._missing:
            return ()
        if parts[0] == "pytorch3d" and parts[0] in self.replaced:
            return (pytorch3d_ops,) if parts[1:2] == ["ops"] else ()
        if name in _PACKAGES and parts[0] in self.replaced:
            found = PathFinder.find_spec(name, path)
            holds_code = found and (found.origin or any(Path(found.submodule_search_locations[0]).glob("*.py")))  # type: ignore[index]
            return None if holds_code else _PACKAGES[name]
        if name in _COMPILED:
            return _COMPILED[name] if name in self.replaced else None
        is_extension = parts[-1] == "_ext" or parts[-2:] == ["_ext", "pointnet2"]
        if not is_extension and parts[-1] not in _COMPILED:
            return None
        is_the_repositorys = not path or any(Path(each).resolve().is_relative_to(self._root) for each in path)
        if not is_the_repositorys and parts[0] not in self.replaced:
            return None
        found = PathFinder.find_spec(name, path)
        if self._on_gpu and found and isinstance(found.loader, ExtensionFileLoader):
            return None
        return _EXTENSION if is_extension else _COMPILED[parts[-1]]

    def _attribute(self, module: str, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        name = f"{module}.{key}"
        if module.partition(".")[0] not in self._missing and self._sources(name, []):
            return importlib.import_module(name)
        return _Absent(name)


class _Absent:
    """Can be imported and named, but not used."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, key: str) -> "_Absent":
        if key.startswith("_"):
            raise AttributeError(key)
        return _Absent(f"{self.__name}.{key}")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        package = self.__name.partition(".")[0]
        raise MissingPackageError(f"the model uses {self.__name}, which has no stand-in. Install {package}.")

    __mro_entries__ = __getitem__ = __setitem__ = __bool__ = __call__


class MissingPackageError(InputError):
    """No other input would help."""


@cache
def _can_run(package: str, on_gpu: bool) -> bool:
    """Only PyTorch3D has kernels for the CPU."""
    if package != "pytorch3d" and not on_gpu:
        return False
    name = {"pytorch3d": "pytorch3d.ops", "pointnet2_ops": "pointnet2_ops._ext", "pointnet2": "pointnet2._ext"}
    try:
        importlib.import_module(name.get(package, package))
    except Exception:  # A build for another PyTorch or CUDA fails in its own way.
        return False
    return True
