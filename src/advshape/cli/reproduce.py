"""Repeat the paper's experiments, and print its tables beside ours. The same command resumes."""

from argparse import ArgumentParser, Namespace

from advshape.catalogue import PAPER_MODELS
from advshape.cli import options
from advshape.cli.display import show_evaluation
from advshape.options import PaperOptions, RunOptions, TrialOptions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", help="ModelNet40, or the part of it with the paper's six classes")
    options.add_out(parser)
    options.add(parser, PaperOptions)
    options.add(parser, RunOptions)
    options.add(parser, TrialOptions, "up", "seed")
    about = f"the first also meets the defences (default: {PAPER_MODELS})"
    options.add_model(parser, "--models", about=about, many=True)


def run(args: Namespace) -> int:
    from advshape.api.evaluate import reproduce

    chosen = options.given(args, PaperOptions, RunOptions, TrialOptions)
    done = reproduce(args.dataset, args.out, models=options.victims_from(args, PAPER_MODELS), progress=True, **chosen)
    return show_evaluation(done, args.json)
