"""Finds the hollows behind small holes in a soup. Nothing outside can see into them, so a solid fills them."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from advshape.geometry.axes import spread_directions
from advshape.geometry.distance_field import Field
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex

_STRIDE = 2
_HOLE_RADII = (4.0, 7.0, 11.0)
"""In cells. A hollow is a space that is wider than its holes."""
_MAX_SKY = 0.04
"""A space from which more of the sky is seen, such as a cage, is not hidden."""
_MIN_NODES = 8


def hidden_hollows(soup: Mesh, distance: Field, reachable: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """The nodes to fill among the `reachable`, or None. `distance` is exact near the soup; all is in cells."""
    coarse = (slice(None, None, _STRIDE),) * 3
    clearance = ndimage.distance_transform_edt(distance[coarse] > 0.6 * _STRIDE, _STRIDE) + 0.5
    cores, index = np.zeros(clearance.shape, bool), None
    for radius in _HOLE_RADII:
        spaces = ndimage.label((clearance > radius) & reachable[coarse])[0]
        for space, box in enumerate(ndimage.find_objects(spaces), 1):
            touches_border = any(
                side.start == 0 or side.stop == size for side, size in zip(box, spaces.shape, strict=True)
            )
            if touches_border or cores[box][spaces[box] == space].all():
                continue
            nodes = np.argwhere(spaces[box] == space) + [side.start for side in box]
            if len(nodes) >= _MIN_NODES and _sky_share(index := index or MeshIndex(soup), _STRIDE * nodes) < _MAX_SKY:
                cores[tuple(nodes.T)] = True
    if not cores.any():
        return None
    away, nearest = ndimage.distance_transform_edt(~cores, _STRIDE, return_indices=True)
    filled = away < clearance[tuple(nearest)]
    return filled[np.ix_(*(np.arange(size) // _STRIDE for size in distance.shape))]


def _sky_share(index: MeshIndex, places: NDArray[np.int64], rays: int = 500) -> float:
    origins = places[np.random.default_rng(0).integers(len(places), size=rays)].astype(float)
    return float(np.mean(index.cast(origins, spread_directions(rays))[0] < 0))
