"""The entry point: picks a command, and turns a user's mistake into a message and an exit status."""

import gc
import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import NoReturn

from advshape import __version__, errors
from advshape.cli import attack, benchmark, classify, evaluate, listing, picture, reproduce, scan, train, verify
from advshape.errors import InputError

_COMMANDS = {
    "attack": attack,
    "classify": classify,
    "scan": scan,
    "verify": verify,
    "evaluate": evaluate,
    "benchmark": benchmark,
    "picture": picture,
    "reproduce": reproduce,
    "train": train,
    "list": listing,
}


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())


def _say(message: str) -> None:
    from advshape.progress import say

    say(message)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee '{self.prog} --help'.\n")


def _parser() -> ArgumentParser:
    description = "Tests 3D point-cloud classifiers against objects that could really exist."
    parser = _Parser(prog="advshape", description=description)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.add_argument("--json", action="store_true", help="print the results as JSON")
    return parser


def _with_axes_joined(words: Sequence[str]) -> list[str]:
    """argparse would take the -y of `--up -y` for an option."""
    joined: list[str] = []
    for word in words:
        if word.lower() in ("-x", "-y", "-z") and joined and joined[-1] in ("--up", "--model-up"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def parse(words: Sequence[str]) -> Namespace:
    return _parser().parse_args(_with_axes_joined(words))


def program() -> NoReturn:
    status = main()
    if "igl" in sys.modules:  # At exit, it prints pages about any of its objects that a reference cycle still holds.
        gc.collect()
    gc.freeze()  # Collecting PyTorch's and Numba's objects at exit would take most of a second.
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    # PyTorch's idle workers would otherwise spin on the cores that the kernels need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.set_threshold(50_000)  # Imports make a million objects, which the collector would scan again and again.
    log, messages = logging.getLogger("advshape"), _Messages()
    log.setLevel(logging.INFO)
    log.addHandler(messages)
    errors.on_command_line = True
    try:
        return _COMMANDS[args.command].run(args)
    except InputError as error:
        _say(f"advshape: {error}")
    except OSError as error:
        if error.filename is None and not isinstance(error, BrokenPipeError):
            raise
        _say(f"advshape: {error.filename or 'output'}: {error.strerror or error}")
    except KeyboardInterrupt:
        print("advshape: interrupted", file=sys.stderr)
        return 130
    finally:
        errors.on_command_line = False
        log.removeHandler(messages)
    return 2
