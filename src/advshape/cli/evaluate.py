"""Measure models on a data set, under attacks and behind defences. The same command resumes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from advshape.catalogue import DEFAULT_MODEL
from advshape.cli import options
from advshape.cli.display import show_evaluation
from advshape.errors import InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "dataset", nargs="?", help="a folder with a subfolder for each class or .h5 files, an .h5 or an .npz"
    )
    parser.add_argument(
        "--methods", "--method", metavar="A,B", help="attacks, or none (default: surface, or knn for points)"
    )
    parser.add_argument("--targets", "--target", metavar="A,B", help="none (default), likely, random, file, or classes")
    parser.add_argument("--split", choices=["test", "train", "all"], help="default: test")
    parser.add_argument("--per-class", type=int, metavar="N", help="only the first N objects of each class")
    parser.add_argument("--transfer", action="store_true", help="judge each attack on the other models too")
    parser.add_argument(
        "--adversarial", type=Path, metavar="FILE.npz", help="judge another tool's attacks on the data set"
    )
    parser.add_argument("--min-robust-accuracy", type=float, metavar="FRACTION", help="exit with 3 below this")
    parser.add_argument(
        "--allow-low-accuracy", action="store_true", help="go on though the model gets most objects wrong"
    )
    options.add_attack(parser)
    options.add_defenses(parser, attacking=True)
    options.add_run(parser)
    options.add_shared(parser)
    options.add_model(parser, "--models", about=f"one or more, between commas (default: {DEFAULT_MODEL})", many=True)


def run(args: Namespace) -> int:
    from advshape.api.evaluate import evaluate
    from advshape.progress import say

    if args.dataset is None:
        if args.adversarial is None:
            raise InputError("name a data set.")
        say("With no data set of clean objects, this is just the accuracy on the adversarial clouds.")
        args.dataset, args.adversarial, args.methods, args.protocol = args.adversarial, None, "none", "benchmark"
    names = (
        "methods",
        "targets",
        "split",
        "per_class",
        "transfer",
        "adversarial",
        "min_robust_accuracy",
        "allow_low_accuracy",
    )
    chosen = options.given(args, *names, *options.ATTACK, *options.RUN)
    done = evaluate(args.dataset, models=options.victims_from(args, DEFAULT_MODEL), progress=True, **chosen)
    status = show_evaluation(done, args.json)
    return 3 if not done.summary.get("gate", {"passed": True})["passed"] else status
