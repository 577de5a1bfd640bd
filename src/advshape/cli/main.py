"""The entry point: picks a command, and turns a user's mistake into a message and an exit status."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from advshape import __version__
from advshape.cli import train
from advshape.errors import InputError

_COMMANDS = {"train": train}


def _parser() -> ArgumentParser:
    description = "Tests 3D point-cloud classifiers against objects that could really exist."
    parser = ArgumentParser(prog="advshape", description=description)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    # PyTorch's idle workers would otherwise spin on the cores that the kernels need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        return _COMMANDS[args.command].run(args)
    except InputError as error:
        print(f"advshape: {error}", file=sys.stderr)
    except OSError as error:
        print(f"advshape: {error.filename or 'output'}: {error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("advshape: interrupted", file=sys.stderr)
        return 130
    return 2
