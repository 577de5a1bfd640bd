"""The one exception that means "fix your call", as opposed to a bug."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """A file, name or setting that can't be used. The message is written for the user."""


def or_error(work: Callable[..., T], *arguments: Any) -> T | InputError:
    """For one of many objects: its failure, even from a bug, becomes a value."""
    try:
        return work(*arguments)
    except InputError as error:
        return error
    except Exception as error:
        failure = InputError(f"not evaluated, after an unexpected {error!r}")
        failure.__cause__ = error
        return failure


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error that suggests the nearest known name, or lists them when none is near."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"unknown {kind} '{name}'. {hint}")
