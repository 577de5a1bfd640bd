"""Writing a cloud in the format that its file name asks for."""

from pathlib import Path

import numpy as np

from advshape.atomic import replacing
from advshape.errors import InputError
from advshape.formats import ply
from advshape.geometry.cloud import Cloud

_SEPARATORS = {".xyz": " ", ".txt": " ", ".csv": ","}


def save_cloud(path: Path, cloud: Cloud, up: str | None) -> None:
    """PLY keeps the normals and the up axis; the others hold x, y and z."""
    suffix = path.suffix.lower()
    if suffix not in (".ply", ".npy", *_SEPARATORS):
        raise InputError(f"{path}: a cloud can be written as .ply, .npy, {', '.join(_SEPARATORS)}.")
    with replacing(path) as draft:
        if suffix == ".ply":
            ply.write(draft, cloud, up or "z")
        elif suffix == ".npy":
            with draft.open("wb") as file:
                np.save(file, cloud.points)
        else:
            np.savetxt(draft, cloud.points, "%.12g", _SEPARATORS[suffix])
