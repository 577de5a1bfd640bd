"""What the names in a text file's header say about its columns."""

import re
from collections.abc import Sequence

from advshape.errors import InputError
from advshape.formats.columns import ASK, listed

_AXES = {"x": 0, "y": 1, "z": 2}
_SURVEY_AXES = {"easting": 0, "east": 0, "northing": 1, "north": 1, "elevation": 2, "height": 2}
_UNITS = {"mm", "cm", "m", "in", "inch", "ft", "meters", "metres"}
_POSITION = {"position", "positions", "pos", "coord", "coords", "coordinate", "coordinates", "point", "points"}
_POSITION |= {"vertex", "xyz"}
_NORMAL = {"n", "normal", "normals"}
_OTHER_VECTORS = {"v", "vel", "velocity", "a", "acc", "accel", "acceleration", "gyro", "mag", "rot", "rotation", "q"}
_OTHER_VECTORS |= {"r", "d", "dir", "direction", "scale", "size", "sigma", "std", "err", "error", "origin", *_NORMAL}
_NOT_COORDINATES = {"range", "distance", "radius", "rho", "azimuth", "angle", "theta", "phi", "depth", "row", "col"}
_NOT_COORDINATES |= {"lat", "latitude", "lon", "longitude", "id", "index", "time", "timestamp", "intensity"}
_GLUED = re.compile(rf"^({'|'.join(sorted(_POSITION | _NORMAL))}|[a-z])([xyz])$|^([xyz])(normal|coord\w*|pos\w*)$")


def _words(name: str) -> list[str]:
    """'Points_m_XYZ:0' is points, xyz and 0; 'posX [mm]' is pos and x."""
    plain = re.sub(r"\([^\d()]*\)|\[[^\d\[\]]*\]", " ", name)
    words: list[str] = []
    for word in re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()):
        glued = _GLUED.match(word)
        words += filter(None, glued.groups()) if glued else [word]
    return words[:1] + [word for word in words[1:] if word not in _UNITS]


def _vectors(names: Sequence[str]) -> dict[frozenset[str], dict[int, int]]:
    """For each stem, the column of each axis. The stem of plain coordinates is empty."""
    vectors: dict[frozenset[str], dict[int, int]] = {}
    survey = {}
    for column, name in enumerate(names):
        words = _words(name)
        axes = [word for word in words if word in _AXES]
        if len(axes) == 1:
            axis = _AXES[axes[0]]
            stem = set(words) - {axes[0]}
        elif words and words[-1] in ("0", "1", "2") and set(words) & (_POSITION | _NORMAL):
            axis = int(words[-1])
            stem = set(words[:-1])
        else:
            if len(words) == 1 and words[0] in _SURVEY_AXES:
                survey[column] = _SURVEY_AXES[words[0]]
            continue
        stem = {"normal" if word in _NORMAL else word for word in stem - _POSITION}
        vectors.setdefault(frozenset(stem), {}).setdefault(axis, column)
    for column, axis in survey.items():
        vectors.setdefault(frozenset(), {}).setdefault(axis, column)
    return vectors


def named_columns(names: Sequence[str]) -> list[int]:
    """x, y and z, and the normals if they are named too; empty if the names don't settle it."""
    whole = {stem: [axes[0], axes[1], axes[2]] for stem, axes in _vectors(names).items() if len(axes) == 3}
    positions = [columns for stem, columns in whole.items() if stem.isdisjoint(_OTHER_VECTORS)]
    if frozenset() in whole:
        positions = [whole[frozenset()]]
    if len(positions) != 1:
        return []
    return positions[0] + whole.get(frozenset({"normal"}), [])


def check_silent(names: Sequence[str], numeric: Sequence[int]) -> None:
    """A header that doesn't name x, y and z must not speak against taking the first three columns of numbers."""
    if _vectors(names).get(frozenset(), {}).keys() == {0, 1}:
        raise InputError(f"its header names the columns x and y, but no z. {ASK}.")
    own = [_words(names[column]) for column in numeric]
    if len({tuple(words[:-1]) for words in own}) == 1 and all(words and words[-1].isdecimal() for words in own):
        return  # V1, V2, V3 and the like only number the columns.
    if len(numeric) > 3 or any(_NOT_COORDINATES.intersection(words) for words in own):
        raise InputError(f"it is unclear which of {listed(names)} are Cartesian coordinates. {ASK}.")
