"""What every kind shares: the points' type, and the five severities."""

from typing import Any, TypeVar

from numpy.typing import NDArray

from advshape.errors import InputError

Points = NDArray[Any]
"""[n, 3], in single or double precision, which a corruption keeps."""
SEVERITIES = (1, 2, 3, 4, 5)
_Level = TypeVar("_Level")


def at(severity: int, *levels: _Level) -> _Level:
    """The one of five levels that the severity stands for."""
    if severity not in SEVERITIES:
        raise InputError(f"a severity is 1, 2, 3, 4 or 5, not {severity!r}.")
    return levels[severity - 1]
