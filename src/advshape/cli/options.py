"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from advshape.catalogue import DEFAULT_MODEL

if TYPE_CHECKING:
    from advshape.models.victim import Victim

_AXES = ["x", "y", "z"]


def add_shared(parser: ArgumentParser) -> None:
    parser.add_argument("--up", choices=_AXES, type=str.lower, help="the input's up axis (default: the format's, or z)")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--device", help="a PyTorch device (default: cpu)")
    add_json(parser)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def add_model(parser: ArgumentParser, default: str = DEFAULT_MODEL) -> None:
    group = parser.add_argument_group("model")
    group.add_argument("--model", metavar="NAME|FILE|module:factory", help=f"default: {default}")
    group.add_argument("--model-up", choices=_AXES, type=str.lower, help="its up axis, if not recorded (default: y)")
    group.add_argument("--classes", metavar="FILE|A,B,...", help="its classes, if not recorded (default: ModelNet40's)")
    group.add_argument("--points", type=int, help="its input size, if not recorded (default: 1024)")


def add_scanning(parser: ArgumentParser) -> None:
    parser.add_argument("--size-mm", type=float, help="the print's longest side (default: 100)")
    parser.add_argument(
        "--sensor", choices=["turntable", "view"], help="a turntable scan (default), or one depth image"
    )


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result of the same name")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that the API's defaults stay the only ones."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def victim_from(args: Namespace) -> "Victim":
    from advshape.models.loading import load_victim

    return load_victim(up=args.model_up, **given(args, "model", "classes", "points", "device"))
