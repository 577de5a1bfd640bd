"""LAS and LAZ surveys, which are Z up."""

from pathlib import Path

import laspy
import numpy as np

from advshape.formats.content import Content, check_size, check_whole


def read(path: Path) -> Content:
    with laspy.open(path, read_evlrs=False) as reader:
        declared = reader.header.point_count
        check_size(declared)
        parts = [np.column_stack([part.x, part.y, part.z]) for part in reader.chunk_iterator(1_000_000)]
    check_whole(sum(map(len, parts)), declared, "points")
    return Content(np.concatenate([np.empty((0, 3)), *parts]), up="z")
