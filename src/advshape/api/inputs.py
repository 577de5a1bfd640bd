"""What the public calls take."""

from collections.abc import Iterable
from numbers import Real
from os import PathLike
from typing import Any, TypeAlias

from advshape.models.victim import Victim

AnyPath: TypeAlias = str | PathLike[str]
AnyModel: TypeAlias = Victim | AnyPath
AnyShape: TypeAlias = Any
"""A file's path, a sample's name, an array or tensor of points, a `trimesh` object or a `Shape`."""


def as_batch(shapes: AnyShape) -> tuple[list[AnyShape], bool]:
    """The shapes as a list, and whether a single one was given."""
    if hasattr(shapes, "ndim"):
        return (list(shapes), False) if shapes.ndim == 3 else ([shapes], True)
    if isinstance(shapes, str | PathLike) or not isinstance(shapes, Iterable):
        return [shapes], True
    items = list(shapes)
    is_list_of_points = (
        bool(items) and isinstance(items[0], list | tuple) and all(isinstance(x, Real) for x in items[0])
    )
    return ([items], True) if is_list_of_points else (items, False)
