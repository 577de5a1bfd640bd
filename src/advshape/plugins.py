"""Turns `name:key=value,...` or `module:factory` into an object."""

import dataclasses
import inspect
import re
import sys
import typing
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from advshape.errors import InputError, unknown_name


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
        re.split(r",(?!\s*\w+\s*=)", item) if isinstance(item, str) and not _is_file(item) else [item] for item in items
    )
    return [spec.strip() if isinstance(spec, str) else spec for part in parts for spec in part if spec != ""]


def _is_file(text: str) -> bool:
    return len(text) < 255 and Path(text).is_file()


def joined(spec: str) -> list[str]:
    """The parts of `a+b`. The plus in `1e+3` joins nothing."""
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
    return getattr(spec, "__name__", type(spec).__name__).lower() + (":" + ",".join(changed) if changed else "")


def build(kind: str, spec: str, known: Mapping[str, str], **overrides: Any) -> Any:
    """`known` maps names to the `module:Class` of their settings. `overrides` go before settings in `spec`."""
    name, _, rest = spec.partition(":")
    if name in known:
        factory = resolve_name(known[name])
    elif rest and "=" not in rest.partition(":")[0]:
        attribute, _, rest = rest.partition(":")
        factory = import_factory(f"{name}:{attribute}")
    else:
        raise unknown_name(kind, name, known)
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise InputError(
            f"'{spec}' must be a class or function that takes no arguments and makes the {kind}."
        ) from error
    built = factory()
    texts = {key.strip(): text.strip() for key, _, text in (item.partition("=") for item in rest.split(",") if item)}
    return configured(built, **{key: _parsed(built, key, text) for key, text in texts.items()} | overrides)


def configured(settings: Any, **changes: Any) -> Any:
    """A copy of a dataclass of settings with `changes`, which are checked."""
    for key, value in changes.items():
        kind = _setting_type(settings, key)
        if typing.get_origin(kind) is typing.Literal and value not in typing.get_args(kind):
            raise unknown_name(key, str(value), typing.get_args(kind))
    return dataclasses.replace(settings, **changes) if changes else settings


def _setting_type(settings: Any, key: str) -> Any:
    names = [field.name for field in dataclasses.fields(settings)] if dataclasses.is_dataclass(settings) else []
    if key not in names:
        raise unknown_name("setting", key, names)
    return typing.get_type_hints(type(settings))[key]


def _parsed(settings: Any, key: str, text: str) -> Any:
    kind = _setting_type(settings, key)
    if bool in (kind, *typing.get_args(kind)):
        if text.lower() not in ("true", "false"):
            raise unknown_name(key, text, ("true", "false"))
        return text.lower() == "true"
    return next((number(key, text, each) for each in (int, float) if each in (kind, *typing.get_args(kind))), text)


def number(key: str, text: str, kind: type) -> Any:
    try:
        if text.lower().lstrip("+-") == "nan":
            raise ValueError
        return kind(text)
    except ValueError:
        raise InputError(f"setting '{key}' needs {'a whole' if kind is int else 'a'} number, not '{text}'.") from None
