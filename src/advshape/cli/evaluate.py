"""Measure models on a data set, under attacks and behind defences. The same command resumes."""

from argparse import ArgumentParser, Namespace

from advshape.catalogue import DEFAULT_MODEL
from advshape.cli import options
from advshape.cli.display import show_evaluation
from advshape.options import EvaluationOptions, RunOptions, SearchOptions, TrialOptions

_OPTIONS = EvaluationOptions, SearchOptions, TrialOptions, RunOptions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "dataset", nargs="?", help="a folder of class folders, .h5 or ModelNet40-C files; an .h5 or an .npz"
    )
    options.add_out(parser)
    for each in _OPTIONS:
        options.add(parser, each)
    options.add_model(parser, "--models", about=f"one or more, between commas (default: {DEFAULT_MODEL})", many=True)


def run(args: Namespace) -> int:
    from advshape.api.evaluate import evaluate

    models = options.victims_from(args, DEFAULT_MODEL)
    done = evaluate(args.dataset, args.out, models=models, progress=True, **options.given(args, *_OPTIONS))
    status = show_evaluation(done, args.json)
    return status if done.passed else 3
