"""Run the fixed protocol, and write a card for each model and defence. The same command resumes."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from advshape.catalogue import DEFAULT_MODEL
from advshape.cli import options
from advshape.errors import InputError
from advshape.options import BenchmarkOptions, ModelOptions, RunOptions

if TYPE_CHECKING:
    from advshape.cards.board import Leaderboard

_OPTIONS = BenchmarkOptions, RunOptions


def configure(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("dataset", nargs="?", help="as for evaluate; its test split is used")
    what.add_argument("--merge", nargs="+", metavar="CARD", help="only make one table of these cards or folders")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: out; with --merge, nothing is written")
    parser.add_argument(
        "--format", choices=("text", "markdown", "csv", "latex"), default="text", help="of the printed table"
    )
    for each in _OPTIONS:
        options.add(parser, each)
    options.add_model(parser, "--models", about=f"one or more, between commas (default: {DEFAULT_MODEL})", many=True)


def run(args: Namespace) -> int:
    return _merge(args) if args.merge else _measure(args)


def _measure(args: Namespace) -> int:
    from advshape.api.benchmark import benchmark
    from advshape.progress import say

    out = args.out or Path("out")
    models = options.victims_from(args, DEFAULT_MODEL)
    board = benchmark(args.dataset, out, models=models, progress=True, **options.given(args, *_OPTIONS))
    _show(board, args)
    say(f"wrote {out / 'cards'}")
    return 0 if board.is_complete else 1


def _merge(args: Namespace) -> int:
    from advshape.api.benchmark import leaderboard

    if args.model or options.given(args, ModelOptions, *_OPTIONS):
        raise InputError("--merge only reads cards, and takes no options but --out, --format and --json.")
    board = leaderboard(args.merge)
    if args.out:
        board.save(args.out)
    _show(board, args)
    return 0


def _show(board: "Leaderboard", args: Namespace) -> None:
    forms = {"text": board.__repr__, "markdown": board.as_markdown, "csv": board.as_csv, "latex": board.as_latex}
    print(json.dumps(board.cards, indent=2) if args.json else forms[args.format]().rstrip())
