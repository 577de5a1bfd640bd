"""A card's file. Cards come from other people, so each field that a table uses is checked when it is read."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from advshape.atomic import replacing
from advshape.errors import InputError

FORMAT = 1
Card = dict[str, Any]
_Check = Callable[[Any], bool]
_MOST_BYTES, _MOST_DISTANCES = 100_000, 10


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_hash(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch("[0-9a-f]{64}", value))


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 10**9


def _is_share(value: Any) -> bool:
    """Or None. Distances, in radii, are below 1 too."""
    return value is None or (type(value) in (int, float) and 0 <= value <= 1)


def _is_interval(value: Any) -> bool:
    return value is None or (isinstance(value, list) and len(value) == 2 and all(map(_is_share, value)))


def _is_rate(value: Any) -> bool:
    if not isinstance(value, dict) or _flaw(value, _RATE):
        return False
    return value["rate"] is None or (value["interval"] is not None and None not in value["interval"])


def _are_rates_by_distance(value: Any) -> bool:
    if not isinstance(value, dict) or not 0 < len(value) <= _MOST_DISTANCES:
        return False
    return all(re.fullmatch(r"0\.[0-9]{1,6}", distance) and _is_rate(rate) for distance, rate in value.items())


_RATE: dict[str, _Check] = {
    "rate": _is_share,
    "interval": _is_interval,
    "objects": _is_count,
    "not_evaluated": _is_count,
}
_FIELDS: dict[str, _Check] = {
    "format": lambda value: value == FORMAT,
    "protocol.version": _is_count,
    "protocol.standard_version": _is_count,
    "data.name": _is_text,
    "data.sha256": _is_hash,
    "model.name": _is_text,
    "model.sha256": _is_hash,
    "defense.name": _is_text,
    "clean_accuracy": _is_rate,
    "corruption_error": _is_rate,
    "robust_accuracy": _are_rates_by_distance,
    "median_change.median": _is_share,
    "median_change.interval": _is_interval,
    "median_change.objects": _is_count,
}


def write_card(path: Path, card: Card) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(card, indent=2, allow_nan=False) + "\n", "utf-8")


def read_card(path: Path) -> Card:
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is no card: it is far too large.")
    try:
        card = json.loads(path.read_text("utf-8-sig"), parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is no card: it is not JSON.") from error
    return checked(card, str(path))


def checked(card: Any, origin: str) -> Card:
    if isinstance(card, dict) and "defense" in card and _is_count(card.get("format")) and card["format"] > FORMAT:
        raise InputError(f"{origin}: written by a newer advshape (card format {card['format']}). Upgrade to read it.")
    if field := _flaw(card, _FIELDS):
        raise InputError(f"{origin} is no card: its '{field}' is missing or malformed.")
    return card


def _flaw(record: Any, fields: dict[str, _Check]) -> str | None:
    """The first field that is missing or wrong."""
    for name, is_right in fields.items():
        value = record
        for key in name.split("."):
            if not isinstance(value, dict) or key not in value:
                return name
            value = value[key]
        if not is_right(value):
            return name
    return None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
