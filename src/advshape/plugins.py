"""Turns `name:key=value,...` or `module:factory` into an object, and checks its settings."""

import dataclasses
import inspect
import re
import sys
import typing
from collections.abc import Iterable, Mapping
from itertools import count, pairwise
from numbers import Integral, Real
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any

from advshape.catalogue import Entry
from advshape.errors import InputError, unknown_name

_PLAIN_TYPES: dict[Any, tuple[type, str]] = {
    bool: (bool, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "a name"),
    NoneType: (NoneType, "None"),
}


def import_factory(spec: str) -> Any:
    """The object that `module:factory` names. As with `python -m`, the module may lie in the working directory."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    module, _, name = spec.partition(":")
    try:
        return resolve_name(f"{module.removesuffix('.py')}:{name}")
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"can't import '{spec}': {error}") from error


def listed(specs: Any) -> list[Any]:
    """One or several specs as a list. In a text, a comma starts the next one unless a `key=value` follows it."""
    items = [] if specs is None else specs if isinstance(specs, list | tuple) else [specs]
    parts = (
        _split_outside_brackets(r",(?!\s*\w+\s*=)", item) if isinstance(item, str) and not _is_file(item) else [item]
        for item in items
    )
    return [spec.strip() if isinstance(spec, str) else spec for part in parts for spec in part if spec != ""]


def _split_outside_brackets(comma: str, text: str) -> list[str]:
    """A comma within brackets belongs to a setting's value."""
    cuts = [found.start() for found in re.finditer(comma, text) if not _is_in_value(text[: found.start()])]
    return [text[start + 1 : end] for start, end in pairwise([-1, *cuts, len(text)])]


def _is_in_value(before: str) -> bool:
    return "=" in before and sum(map(before.count, "([{")) > sum(map(before.count, ")]}"))


def _is_file(text: str) -> bool:
    return len(text) < 255 and Path(text).is_file()


def distinct(specs: Any) -> list[Any]:
    """`listed`, with a name or an object that is given twice taken once."""
    return list({spec if isinstance(spec, str) else id(spec): spec for spec in listed(specs)}.values())


def joined(spec: Any) -> list[Any]:
    """The parts of `a+b`, or of a tuple. The plus in `1e+3` joins nothing."""
    if not isinstance(spec, str):
        return list(spec) if isinstance(spec, list | tuple) else [spec]
    return re.split(r"\s*\+\s*(?!\d+(?:$|[,+]))", spec)


def name_of(spec: Any) -> str:
    """How a spec, or an object given in its place, is called in results."""
    if isinstance(spec, str):
        return spec
    fields = dataclasses.fields(spec) if dataclasses.is_dataclass(spec) else ()
    changed = [
        f"{field.name}={value}"
        for field in fields
        if isinstance(value := getattr(spec, field.name), str | int | float) and value != field.default
    ]
    return getattr(spec, "__name__", type(spec).__name__).lower().strip("<>") + (
        ":" + ",".join(changed) if changed else ""
    )


def without_folders(name: str) -> str:
    """Reports and cards are passed around, and should say nothing of their maker's disk."""
    return re.sub(r"[^=,+]*[/\\]", "", name)


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with a number after each one that repeats, so that different objects never share a row."""
    found: list[str] = []
    for name in names:
        candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
        found.append(next(candidate for candidate in candidates if candidate not in found))
    return found


def build(kind: str, spec: str, known: Mapping[str, Entry]) -> Any:
    """The object that a name among the `known`, or a `module:factory`, makes, with the settings in `spec`."""
    source, texts = split(spec)
    if source in known:
        factory = resolve_name(known[source].source)
    elif ":" in source:
        factory = import_factory(source)
    else:
        raise unknown_name(kind, source, known)
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise InputError(
            f"'{spec}' must be a class or function that takes no arguments and makes the {kind}."
        ) from error
    built = factory()
    return configured(built, **{key: _parsed(built, key, text) for key, text in texts.items()})


def split(spec: str) -> tuple[str, dict[str, str]]:
    """What a spec names, and the text of each of its settings."""
    source, *rest = re.split(r":(?=\s*\w+\s*=|$)", spec, maxsplit=1)
    items = (item.partition("=") for item in _split_outside_brackets(",", "".join(rest)) if item)
    return source, {key.strip(): text.strip() for key, _, text in items}


def configured(settings: Any, **changes: Any) -> Any:
    """A copy of a dataclass of settings with `changes`, which are checked."""
    changes = {key: checked(key, value, _setting_type(settings, key)) for key, value in changes.items()}
    return dataclasses.replace(settings, **changes) if changes else settings


def setting_names(settings: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(settings)] if dataclasses.is_dataclass(settings) else []


def alternatives(kind: Any) -> tuple[Any, ...]:
    """The types of a union, or else just the one."""
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, UnionType) else (kind,)


def checked(name: str, value: Any, kind: Any) -> Any:
    """The value, if it is of that type. NumPy's scalars become Python's, which JSON can hold."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    for option in alternatives(kind):
        if typing.get_origin(option) is typing.Literal:
            if value in typing.get_args(option):
                return value
            if value is not None:
                raise unknown_name(name, str(value), typing.get_args(option))
        elif option not in _PLAIN_TYPES or _is_a(option, value):
            return value
    wanted = (_PLAIN_TYPES[option][1] for option in alternatives(kind) if option in _PLAIN_TYPES)
    raise InputError(f"{name} must be {' or '.join(wanted) or 'given'}, not {value!r}.")


def _is_a(kind: type, value: Any) -> bool:
    return isinstance(value, _PLAIN_TYPES[kind][0]) and isinstance(value, bool) == (kind is bool)


def _setting_type(settings: Any, key: str) -> Any:
    if key not in setting_names(settings):
        raise unknown_name("setting", key, setting_names(settings))
    return typing.get_type_hints(type(settings))[key]


def _parsed(settings: Any, key: str, text: str) -> Any:
    kinds = alternatives(_setting_type(settings, key))
    if bool in kinds:
        if text.lower() not in ("true", "false"):
            raise unknown_name(key, text, ("true", "false"))
        return text.lower() == "true"
    return next((number(key, text, kind) for kind in (int, float) if kind in kinds), text)


def number(key: str, text: str, kind: type) -> Any:
    try:
        if text.lower().lstrip("+-") == "nan":
            raise ValueError
        return kind(text)
    except ValueError:
        raise InputError(f"setting '{key}' needs {'a whole' if kind is int else 'a'} number, not '{text}'.") from None
