"""The Point Cloud Library's PCD."""

from itertools import islice
from pathlib import Path

import numpy as np
from pypcd4 import PointCloud

from advshape.errors import InputError
from advshape.formats.content import Content, check_size, check_whole

_POSITION, _NORMALS = ("x", "y", "z"), ("normal_x", "normal_y", "normal_z")


def read(path: Path) -> Content:
    with path.open("rb") as file:
        counts = [int(line.split()[1]) for line in islice(file, 100) if line.startswith(b"POINTS ")]
    if not counts:
        raise InputError("it has no PCD header.")
    check_size(counts[0])
    cloud = PointCloud.from_path(path)
    check_whole(np.size(cloud.pc_data), counts[0], "points")
    if not set(_POSITION) <= set(cloud.fields):
        raise InputError("it has no x, y and z fields.")
    return Content(
        cloud.numpy(_POSITION), normals=cloud.numpy(_NORMALS) if set(_NORMALS) <= set(cloud.fields) else None
    )
