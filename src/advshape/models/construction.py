"""Calls a model's class or factory with settings that were written as text."""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from advshape.errors import InputError, unknown_name

_NAMESPACES = ("args", "arg", "opt", "opts", "options", "cfg", "cfgs", "config", "conf", "hparams", "params")
_CLOUDS = ("clouds", "cloud", "points", "pts", "pc", "pcs", "point_clouds", "xyz", "x", "batch", "inputs", "data")
_WORDS = {"true": True, "false": False, "none": None}


class Arguments(dict[str, Any]):
    """Stands for an argparse namespace, or for a configuration that is read by key."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.__dict__ = self

    def __missing__(self, key: str) -> Any:
        raise _UnsetError(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Arguments, (dict(self),)


class _UnsetError(KeyError):
    pass


def construct(named: Any, texts: Mapping[str, str], spec: str) -> Any:
    """What a class or factory makes. Anything else is the model already."""
    if not _is_factory(named):
        if texts:
            raise InputError(f"'{spec}' is a model already, so it takes no settings.")
        return named
    settings = {key: _value(text, named) for key, text in texts.items()}
    try:
        return named(**_arguments(named, settings, spec))
    except _UnsetError as error:
        raise _needs(spec, [error.args[0]], texts) from error
    except AttributeError as error:
        if isinstance(error.obj, Arguments) and error.name:
            raise _needs(spec, [error.name], texts) from error
        raise


def _is_factory(named: Any) -> bool:
    if isinstance(named, type):
        return True
    is_function = isinstance(named, partial) or inspect.isroutine(inspect.unwrap(named))
    return is_function and not any(name in _CLOUDS for name in _required(named)[:1])


def _required(factory: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(factory).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [each.name for each in named if each.default is each.empty]


def _arguments(factory: Callable[..., Any], settings: dict[str, Any], spec: str) -> dict[str, Any]:
    parameters = inspect.signature(factory).parameters
    required = _required(factory)
    arguments = {key: value for key, value in settings.items() if key in parameters}
    others = settings.keys() - arguments.keys()
    namespaces = [name for name in parameters if name in _NAMESPACES and name not in settings]
    namespaces = [name for name in namespaces if parameters[name].kind is not inspect.Parameter.VAR_POSITIONAL]
    if namespaces and (others or namespaces[0] in required):
        arguments[namespaces[0]] = Arguments(settings)
    elif any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        arguments = settings
    elif others:
        raise unknown_name("setting", min(others), parameters)
    if unset := [name for name in required if name not in arguments]:
        raise _needs(spec, unset, settings)
    return arguments


def _needs(spec: str, names: list[str], given: Mapping[str, Any]) -> InputError:
    example = f"{spec}{',' if given else ':'}{','.join(f'{name}=...' for name in names)}"
    return InputError(f"the model needs a value for {' and '.join(names)}. Write {example}")


def _value(text: str, factory: Any) -> Any:
    """A Python literal whose words need no quotes, or a call that makes a part of the model; or else the text."""
    try:
        node = ast.parse(text, mode="eval").body
    except SyntaxError:
        return text
    return _evaluated(node, text, factory)


def _evaluated(node: ast.expr, text: str, factory: Any) -> Any:
    match node:
        case ast.Name(word):
            return _WORDS.get(word.lower(), word)
        case ast.List(items):
            return [_evaluated(item, text, factory) for item in items]
        case ast.Tuple(items):
            return tuple(_evaluated(item, text, factory) for item in items)
        case ast.Call(ast.Name(name), arguments, keywords):
            named = {str(each.arg): _evaluated(each.value, text, factory) for each in keywords}
            return _beside(factory, name)(*(_evaluated(each, text, factory) for each in arguments), **named)
    try:
        return ast.literal_eval(node)
    except ValueError:
        return ast.get_source_segment(text, node)


def _beside(factory: Any, name: str) -> Any:
    """What the factory's module, or a package above it, calls by that name."""
    module = factory.__module__
    while module:
        if callable(found := getattr(sys.modules.get(module), name, None)):
            return found
        module = module.rpartition(".")[0]
    raise InputError(f"{factory.__module__} and its packages have no '{name}'.")
