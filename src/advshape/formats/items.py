"""A data set's objects, which are read only when they are needed and can be sent to another machine."""

import hashlib
import io
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np

from advshape.errors import InputError
from advshape.formats.content import MAX_BYTES
from advshape.formats.shapes import load_shape
from advshape.geometry.shape import Shape


class Packed(NamedTuple):
    """A file's bytes, or an array of points."""

    name: str
    content: bytes | np.ndarray
    up: str | None
    columns: Any = None

    @classmethod
    def of(cls, shape: Shape) -> "Packed":
        arrays: dict[str, Any] = {"points": shape.points, "faces": shape.faces, "normals": shape.normals}
        np.savez(written := io.BytesIO(), **{name: array for name, array in arrays.items() if array is not None})
        return cls(f"{shape.name}.npz", written.getvalue(), shape.up)

    @classmethod
    def from_file(cls, path: Path, name: str, up: str | None) -> "Packed":
        if path.suffix.lower() == ".gltf":  # Its geometry may lie in other files.
            return cls.of(load_shape(path, up))
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"it is larger than the limit of {MAX_BYTES >> 30} GB.")
            return cls(name, path.read_bytes(), up)
        except OSError as error:
            raise InputError(f"can't read it: {error.strerror}.") from error

    @property
    def digest(self) -> str:
        content = self.content if isinstance(self.content, bytes) else np.ascontiguousarray(self.content).tobytes()
        return hashlib.sha256(content).hexdigest()

    def shape(self) -> Shape:
        try:
            if not isinstance(self.content, bytes):
                return replace(load_shape(self.content, self.up, self.columns), name=self.name)
            with TemporaryDirectory() as folder:
                (path := Path(folder, Path(self.name).name)).write_bytes(self.content)
                return replace(load_shape(path, self.up, self.columns), name=self.name, file=self.name)
        except InputError as error:
            raise InputError(str(error.__cause__ or error)) from error


class Item(NamedTuple):
    name: str
    label: str
    read: Callable[[], Packed]
    target: str | None = None
    """The one that its file gives."""
    is_test: bool = False
    """Whether its data set puts it in a test split."""
    row: int = 0
    """Its place in the whole split."""


@dataclass(frozen=True)
class Dataset:
    name: str
    items: Sequence[Item]
    classes: Sequence[str]
    has_known_up: bool = True
    is_shuffled: bool = False
    """Each cloud's first points are a fair sample of it, and are what published figures use."""
    is_final: bool = False
    """Its usual loaders show each cloud to the model as it is stored, without normalising it."""
    is_open_scans: bool = False
    left_out: Sequence[Item] = ()
    """Of classes that the model doesn't have."""
    has_clean: bool = True
    """If not, its objects are only labels for corrupted clouds, and can't be read."""

    def read_with(self, **settings: Any) -> Self:
        """With another `up` or `columns` for every object."""

        def changed(item: Item) -> Packed:
            return item.read()._replace(**settings)

        items = [item._replace(read=partial(changed, item)) for item in self.items]
        return replace(self, items=items, has_known_up=self.has_known_up or "up" in settings)

    def known_to(self, classes: Sequence[str]) -> Self:
        """Labelled with the model's names, which may differ in case and in their separators."""
        names = {plain_name(name): name for name in classes}

        def renamed(name: str | None) -> str | None:
            return name if name is None or name in classes else names.get(plain_name(name))

        known = [i._replace(label=label, target=renamed(i.target)) for i in self.items if (label := renamed(i.label))]
        if not known:
            given, own = (", ".join(list(names)[:5]) for names in (self.classes, classes))
            raise InputError(f"{self.name}: the model has none of its classes ({given}, ...). It has {own}, ...")
        return replace(self, items=known, left_out=[item for item in self.items if not renamed(item.label)])


def content_hash(dataset: Dataset) -> str:
    """Of the objects in their order, with their labels and how they are read. Names and folders don't count."""
    whole = hashlib.sha256()
    for item in dataset.items:
        try:
            packed = item.read()
            content = f"{packed.digest} {packed.up or 'z'} {packed.columns}"
        except InputError:
            content = "unreadable"
        whole.update(f"{plain_name(item.label)!a} {content}\n".encode())
    return whole.hexdigest()


def plain_name(name: str) -> str:
    return name.casefold().replace("-", "_").replace(" ", "_")


def class_names(path: Path, labels: np.ndarray, classes: Sequence[str]) -> list[str]:
    numbers = labels.ravel()
    if numbers.dtype.kind not in "fiu" or not np.isin(numbers, np.arange(len(classes))).all():
        raise InputError(f"{path}: its labels must be whole numbers that count in the {len(classes)} classes.")
    return [classes[int(number)] for number in numbers]


def first_of_each_class(items: Sequence[Item], count: int | None) -> list[Item]:
    numbers: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    return [item for item in items if count is None or next(numbers[item.label]) < count]


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count`, spread over the classes and over each class."""
    ordered = sorted(items, key=lambda item: item.label)
    return [ordered[row] for row in np.unique(np.linspace(0, len(ordered) - 1, count).astype(int))]
