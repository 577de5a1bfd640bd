"""Keeps the enclosed spaces of a cloud that has points inside it, such as a cabinet with its shelves.

A model sees those points, so a filled solid would be another object to it. All lengths are in grid cells.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from advshape.geometry.axes import spread_directions
from advshape.geometry.distance_field import Field
from advshape.geometry.mesh import Floats, lengths

_DEPTH = 1.5
"""A point that lies further than this under the surface is buried."""
_BURIED_SHARE = 0.15
"""With fewer of its points buried, an object is filled."""
_ROOM_SHARE = 0.005
"""A space must uncover this share of the points to be worth a drain."""


def furnished_rooms(points: Floats, filled: Field, spaces: NDArray[np.int32], probe: float) -> list[int]:
    """The labels of the `spaces`, where the probe's centre fits, beside points that lie deep in the `filled` solid."""
    buried = points[ndimage.map_coordinates(filled, points.T, order=1) < -_DEPTH]
    if len(buried) < _BURIED_SHARE * len(points):
        return []
    around = np.rint(buried[:, None] + (probe + 1.5) * spread_directions(48)).astype(np.int64)
    beside = np.sort(spaces[tuple(around.transpose(2, 0, 1))])
    uncovered = np.bincount(beside[np.diff(beside, prepend=0) > 0])
    return np.flatnonzero(uncovered >= _ROOM_SHARE * len(points)).tolist()


def drains(spaces: NDArray[np.int32], rooms: list[int]) -> Floats:
    """[drains, 2, 3] short upright segments that join the rooms to the open air below them, as in a resin print."""
    air = spaces[0, 0, 0]
    boxes = ndimage.find_objects(spaces)
    heights = np.arange(spaces.shape[2])
    segments = []
    for room in rooms:
        if room == air:
            continue
        across = boxes[room - 1][:2]
        columns = np.argwhere((spaces[across] == room).any(2)) + [side.start for side in across]
        labels = spaces[columns[:, 0], columns[:, 1]]
        floors = (labels == room).argmax(1)
        exits = np.where((labels == air) & (heights < floors[:, None]), heights, 0).max(1)
        best = np.argmin(floors - exits + 0.1 * lengths(columns - columns.mean(0)))
        segments.append([[*columns[best], floors[best] + 1], [*columns[best], exits[best] - 1]])
    return np.array(segments, float).reshape(-1, 2, 3)
