"""A repository's modules, kept apart from the process's: every repository has its own `models` and `utils`."""

import importlib
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import torch

from advshape.errors import InputError
from advshape.models.operators.cuda import PATCHING, cuda_on_cpu
from advshape.models.repository.stand_ins import StandIns

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_ROOT_MARKS = ("setup.py", "pyproject.toml", "requirements.txt", "README.md", "LICENSE")


class Checkout:
    def __init__(self, file: Path, device: torch.device, root: Path | None = None) -> None:
        self.file = file.resolve()
        self.device = device
        self.root = root or _root_of(self.file)
        self.missing: list[str] = []
        """Packages that it imports and that are not installed."""
        self._stand_ins = StandIns(self.root, device.type == "cuda", self.missing)
        folders = [folder for folder in self.file.parents if folder.is_relative_to(self.root)]
        # A package's own folder comes last, as its `utils.py` must not hide the repository's.
        self._first_paths = [str(folder) for folder in sorted(folders, key=_is_package)]
        self._last_paths = [str(self.root.parent), str(Path.cwd())]
        self._names = {path.stem for folder in folders for path in folder.glob("*")} - {"advshape", "__main__"}
        self._modules: dict[str, ModuleType] = {}
        self._is_active = False
        self._copy: TemporaryDirectory[str] | None = None

    def load(self) -> ModuleType:
        """The file, imported under the shortest name with which its relative imports work."""
        bases = [folder for folder in self.file.parents if folder.is_relative_to(self.root.parent)]
        first = next((index for index, base in enumerate(bases) if not _is_package(base)), len(bases) - 1)
        for base in bases[first:]:
            name = ".".join(self.file.relative_to(base).with_suffix("").parts).removesuffix(".__init__")
            try:
                module = self._import(name)
            except ImportError as error:
                if "attempted relative import" in str(error) and base != bases[-1]:
                    continue
                raise
            if _place(module) == self.file:
                return module
        raise InputError(f"{self.file}: another module has its name. Rename the file.")

    @contextmanager
    def active(self) -> Iterator[None]:
        """Its imports, the operators' stand-ins and the device hold only inside."""
        with PATCHING:
            if self._is_active:
                yield
                return
            self._is_active = True
            try:
                with self._imports(), torch.cuda.device(self.device) if self.device.type == "cuda" else cuda_on_cpu():
                    yield
            finally:
                self._is_active = False

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """As `active`, for code that may parse the command line, print, seed, or use what PyTorch has deprecated."""
        with self.active(), redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            arguments, sys.argv = sys.argv, [str(self.file)]
            try:
                with torch.random.fork_rng(devices=[]), torch.set_grad_enabled(torch.is_grad_enabled()):
                    torch.default_generator.manual_seed(0)
                    yield
            finally:
                sys.argv = arguments

    def sources(self) -> dict[str, bytes]:
        """The files that it has imported so far, by their paths from the root."""
        files = {place for module in self._modules.values() if (place := _place(module)) and place.is_file()}
        inside = sorted(file for file in files if file.is_relative_to(self.root))
        return {file.relative_to(self.root).as_posix(): file.read_bytes() for file in inside}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (str(self.root), self.file.relative_to(self.root).as_posix(), self.sources(), self.device)

    def _import(self, name: str) -> ModuleType:
        """Only an import whose failure the code doesn't handle itself gets a placeholder."""
        while True:
            try:
                with self.setting_up():
                    importlib.invalidate_caches()
                    return importlib.import_module(name)
            except ModuleNotFoundError as error:
                if error.name and f"{name}.".startswith(f"{error.name}."):
                    raise InputError(f"{self.file}: it can't be imported as '{name}'. Rename it.") from error
                if not error.name or "." in error.name or error.name in self.missing:
                    raise
                self.missing.append(error.name)

    @contextmanager
    def _imports(self) -> Iterator[None]:
        hidden = {name: sys.modules.pop(name) for name in self._in_the_way()}
        known = set(sys.modules)
        paths, writes_no_bytecode = sys.path, sys.dont_write_bytecode
        sys.modules.update(self._modules)
        sys.path = [*self._first_paths, *paths, *self._last_paths]
        sys.dont_write_bytecode = True
        sys.meta_path.insert(0, self._stand_ins)
        try:
            yield
        finally:
            sys.meta_path.remove(self._stand_ins)
            for name in sys.modules.keys() - known - self._modules.keys():
                if self._owns(name, sys.modules[name]):
                    self._adopt(name, sys.modules[name])
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)
            self._last_paths = [path for path in sys.path if path not in (*paths, *self._first_paths)]
            sys.path, sys.dont_write_bytecode = paths, writes_no_bytecode

    def _in_the_way(self) -> list[str]:
        loaded = sys.modules
        tops = {name for name in self._names if name in loaded and not _is_installed(name, loaded[name])}
        tops |= {name for name in self._stand_ins.replaced if name in loaded}
        if not tops and not any(name in loaded for name in self._modules):
            return []
        return [name for name in list(loaded) if name.partition(".")[0] in tops or name in self._modules]

    def _owns(self, name: str, module: ModuleType) -> bool:
        top = name.partition(".")[0]
        if top in self._stand_ins.replaced:
            return True
        if getattr(getattr(module, "__spec__", None), "loader", None) is self._stand_ins:
            return True
        place = _place(module)
        return bool(place and place.is_relative_to(self.root) and not _is_installed(top, module))

    def _adopt(self, name: str, module: ModuleType) -> None:
        """Autograd calls its `backward` functions later, from outside."""
        self._modules[name] = module
        for item in list(vars(module).values()):
            is_function = isinstance(item, type) and issubclass(item, torch.autograd.Function)
            if is_function and item.__module__ == name and "backward" in vars(item):
                item.backward = staticmethod(_Inside(self, item.backward))


class _Inside:
    """A function that runs with its checkout active."""

    def __init__(self, checkout: Checkout, function: Any) -> None:
        self._checkout = checkout
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        with self._checkout.active():
            return self._function(*arguments)

    def fingerprinted(self) -> Any:
        return self._function


def _restored(root: str, file: str, sources: dict[str, bytes], device: torch.device) -> Checkout:
    """A worker that lacks the same checkout works from a copy of its Python files."""
    folder, copy = Path(root), None
    if not all((folder / name).is_file() and (folder / name).read_bytes() == text for name, text in sources.items()):
        copy = TemporaryDirectory(prefix="advshape-")
        folder = Path(copy.name).resolve() / folder.name
        for name, text in sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)
    checkout = Checkout(folder / file, device, folder)
    checkout._copy = copy
    checkout.load()
    return checkout


def _root_of(file: Path) -> Path:
    """The top of its Git checkout; or else the highest folder nearby that looks like a project's."""
    nearby = file.parents[:-1] or file.parents
    repositories = [folder for folder in nearby if (folder / ".git").exists()]
    projects = [folder for folder in nearby[:4] if any((folder / mark).is_file() for mark in _ROOT_MARKS)]
    above = [folder for folder in nearby[1:] if not _is_package(folder)]
    return (repositories or projects[::-1] or above or nearby)[0]


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _place(module: ModuleType) -> Path | None:
    """Its file, or a namespace package's folder."""
    details = getattr(module, "__dict__", {})
    place = details.get("__file__") or next(iter(getattr(details.get("__path__"), "_path", ())), None)
    return Path(place).resolve() if place and Path(place).is_absolute() else None


def _is_installed(top: str, module: ModuleType) -> bool:
    place = _place(module)
    if place is None or top == "advshape" or place.is_relative_to(_STANDARD_LIBRARY):
        return True
    return bool({"site-packages", "dist-packages"} & set(place.parts))
