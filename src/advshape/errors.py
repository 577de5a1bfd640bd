"""The one exception that means "fix your call", as opposed to a bug."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

on_command_line = False
"""Messages are written with the command line's flags. For a Python caller, those become keyword arguments."""

_VALUE = r"-?[xyz]|knn|unit_sphere|query|transfer|yes|no|\d+(?:,\d+)*"
_FLAG = re.compile(rf"(?<![^\s(])--([a-z][a-z-]*[a-z])(?: ({_VALUE})\b)?")
_SWITCHES = ("overwrite", "allow_low_accuracy", "points_only", "quick", "transfer", "trust_model", "keep_solids")
_RENAMED = {"no_print": "printable=False", "unaware": "adaptive=False", "model_up": "the victim's up="}


class InputError(ValueError):
    """A file, name or setting that can't be used. The message is written for the user."""

    def __init__(self, message: str) -> None:
        super().__init__(for_caller(message))


def for_caller(message: str) -> str:
    """The message with its options named as the caller would write them."""
    return message if on_command_line else _FLAG.sub(_as_keyword, message)


def _as_keyword(flag: re.Match[str]) -> str:
    name, value = flag[1].replace("-", "_"), flag[2] or ""
    if name in _SWITCHES:
        return f"{name}=True"
    if value in ("yes", "no"):
        return f"{name}={value == 'yes'}"
    if value and not value.isdigit():
        value = f'"{value}"'
    return _RENAMED.get(name, f"{name}=") + value


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error that suggests the nearest known name, or lists them when none is near."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"unknown {kind} '{name}'. {hint}")
