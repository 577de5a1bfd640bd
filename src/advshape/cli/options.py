"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from typing import Any


def add_shared(parser: ArgumentParser, model: bool = True) -> None:
    if model:
        parser.add_argument("--model", default="ssg-1024", help="a bundled model or a file (default: %(default)s)")
        parser.add_argument("--device", help="a PyTorch device (default: cpu)")
    parser.add_argument("--up", choices=["x", "y", "z"], type=str.lower, help="the input's up axis")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result of the same name")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that the API's defaults stay the only ones."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
