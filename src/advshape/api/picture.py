"""`picture`: objects as a PNG, with no display."""

from collections.abc import Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from PIL.Image import Image

from advshape.atomic import check_not_inputs, replacing
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.options import Axis
from advshape.plugins import checked
from advshape.report.sheet import Exhibit, sheet
from advshape.trials.exhibits import of_folder, of_result, of_shape

_MOST_PIXELS = 150_000_000


def picture(
    shapes: Any,
    out: str | PathLike[str] | None = None,
    *,
    object: str | Sequence[str] | None = None,
    change: bool = False,
    views: int = 1,
    size: int = 480,
    captions: bool = True,
    up: Axis | None = None,
    columns: Any = None,
    overwrite: bool = False,
) -> Image:
    """A shape, a `Result` or a result folder, or a list of those as a gallery. Results show clean beside adversarial.

    Args:
        out: A .png file to write it to.
        object: For a run's folder, its objects by the names that its report gives them.
        change: Colour each adversarial object by its distance from the clean one.
        views: From so many sides, evenly around the up axis.
        size: Of each view, in pixels.
    """
    is_several = isinstance(shapes, list | tuple) and not any(map(_is_point, shapes))
    sources = list(shapes) if is_several or getattr(shapes, "ndim", 0) == 3 else [shapes]
    if not sources:
        raise InputError("name at least one object.")
    if not 1 <= checked("views", views, int) <= 12:
        raise InputError("--views must be between 1 and 12.")
    if not 64 <= checked("size", size, int) <= 2048:
        raise InputError("--size must be between 64 and 2,048 pixels.")
    if out is not None:
        _check_free(Path(out), overwrite, sources)
    names = [object] if isinstance(object, str) else list(object or ())
    exhibits = [each for source in sources for each in _exhibits(source, names, change, up, columns)]
    if change and not any(exhibit.scale_end for exhibit in exhibits):
        raise InputError("--change compares with the clean object, so it needs a result or a result folder.")
    if sum(len(exhibit.parts) for exhibit in exhibits) * views * size**2 > _MOST_PIXELS:
        raise InputError("the picture would be too large. Name fewer objects, or lower --size or --views.")
    image = sheet(exhibits, views, size, captions)
    if out is not None:
        with replacing(Path(out)) as draft:
            image.save(draft, "PNG")
    return image


def _is_point(item: Any) -> bool:
    return isinstance(item, list | tuple) and all(isinstance(each, Real) for each in item)


def _check_free(out: Path, overwrite: bool, inputs: list[Any]) -> None:
    check_not_inputs([out], inputs)
    if out.suffix.lower() != ".png" or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .png.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Pass --overwrite to replace it.")


def _exhibits(source: Any, names: list[str], change: bool, up: Axis | None, columns: Any) -> list[Exhibit]:
    is_folder = isinstance(source, str | PathLike) and Path(source).is_dir()
    if is_folder and Path(source, "summary.json").is_file():
        from advshape.runs.pictured import of_run  # SciPy is slow to import.

        return of_run(Path(source), names, change)
    if names:
        raise InputError("--object chooses from a run, so name only runs' folders with it.")
    if is_folder:
        return [of_folder(Path(source), change)]
    return [of_result(source, change) if hasattr(source, "adversarial") else of_shape(load_shape(source, up, columns))]
