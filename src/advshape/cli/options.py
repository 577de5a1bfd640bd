"""The command line's options, built from the dataclasses that the public calls check theirs with."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

from advshape.catalogue import DEFAULT_MODEL
from advshape.errors import InputError
from advshape.options import ModelOptions, Options
from advshape.plugins import alternatives, distinct

if TYPE_CHECKING:
    from advshape.models.victim import Victim


def add(parser: Any, options: type[Options], *only: str) -> None:
    """An option that isn't given stays None, so that the public calls' defaults are the only ones."""
    for field in fields(options):
        if not field.metadata or (only and field.name not in only):
            continue
        kind = alternatives(get_type_hints(options)[field.name])[0]
        details: dict[str, Any] = {"metavar": field.metadata["metavar"]}
        if kind is bool and field.default is None:
            details = {"type": _yes_or_no, "nargs": "?", "const": True, "metavar": "yes|no"}
        elif kind is bool:
            details = {"action": "store_const", "const": not field.default}
        elif get_origin(kind) is Literal:
            details |= {"choices": get_args(kind), "type": str.lower}
        elif kind in (int, float):
            details["type"] = kind
        flags = field.metadata["flags"] or ["--" + field.name.replace("_", "-")]
        parser.add_argument(*flags, dest=field.name, help=field.metadata["help"], **details)


def _yes_or_no(text: str) -> bool:
    if text.lower() not in ("yes", "no"):
        raise ArgumentTypeError(f"expected yes or no, not '{text}'")
    return text.lower() == "yes"


def given(args: Namespace, *options: type[Options]) -> dict[str, Any]:
    names = (field.name for each in options for field in fields(each))
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="default: %(default)s")


def add_model(
    parser: ArgumentParser, *aliases: str, about: str = f"default: {DEFAULT_MODEL}", many: bool = False
) -> None:
    group = parser.add_argument_group("model")
    action = "append" if many else "store"
    group.add_argument("--model", *aliases, metavar="NAME|FILE|FILE.py:Class", action=action, help=about)
    # `train` has a --batch-size of its own, which is not the model's.
    flags = parser.format_usage().replace("[", " ").replace("]", " ").split()
    taken = [field.name for field in fields(ModelOptions) if "--" + field.name.replace("_", "-") in flags]
    add(group, ModelOptions, *(field.name for field in fields(ModelOptions) if field.name not in taken))
    parser.set_defaults(not_the_models=taken)


def _model_options(args: Namespace) -> dict[str, Any]:
    return {name: value for name, value in given(args, ModelOptions).items() if name not in args.not_the_models}


def victim_from(args: Namespace, model: str | None = None) -> "Victim":
    from advshape.models.loading import load_victim

    options = {name.removeprefix("model_"): value for name, value in _model_options(args).items()}
    return load_victim(model or args.model or DEFAULT_MODEL, **options)


def victims_from(args: Namespace, default: str) -> list["Victim"]:
    return [victim_from(args, name) for name in distinct(args.model or default)]


def victim_if_named(args: Namespace, *standing_alone: str) -> "Victim | None":
    if args.model:
        return victim_from(args)
    if unused := _model_options(args).keys() - set(standing_alone):
        raise InputError(f"--{min(unused).replace('_', '-')} describes a --model, and none is named.")
    return None
