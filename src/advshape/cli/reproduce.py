"""Repeat the paper's experiments, and print its tables beside ours. The same command resumes."""

from argparse import ArgumentParser, Namespace

from advshape.cli import options
from advshape.cli.display import show_evaluation

_MODELS = "ssg-1024,ssg-2048"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", help="ModelNet40, or the part of it with the paper's six classes")
    parser.add_argument(
        "--per-class", type=int, metavar="N", help="correctly classified objects of each class (default: 20)"
    )
    parser.add_argument(
        "--others-per-class", type=int, metavar="N", help="fewer for the second model and the surface attack"
    )
    parser.add_argument("--quick", action="store_true", help="a few short attacks, to try the set-up")
    options.add_run(parser)
    options.add_shared(parser)
    options.add_model(parser, "--models", about=f"the first also meets the defences (default: {_MODELS})", many=True)


def run(args: Namespace) -> int:
    from advshape.api.reproduce import reproduce

    chosen = options.given(args, "per_class", "others_per_class", "quick", "up", "seed", *options.RUN)
    done = reproduce(args.dataset, models=options.victims_from(args, _MODELS), progress=True, **chosen)
    return show_evaluation(done, args.json)
