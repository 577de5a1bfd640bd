"""Train a model on a data set. The same command resumes an interrupted run."""

import json
from argparse import ArgumentParser, Namespace

from advshape.catalogue import DEFAULT_MODEL
from advshape.cli import options
from advshape.options import RunOptions, TrialOptions
from advshape.training.settings import TrainingSettings


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "dataset", help="a folder with a subfolder of shapes for each class, or with ModelNet's .h5 files"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the model file to write (.safetensors)")
    options.add(parser, TrainingSettings)
    options.add(parser, TrialOptions, "up", "columns", "seed")
    options.add(parser, RunOptions, "overwrite")
    about = f"a model to fine-tune (default: none, or {DEFAULT_MODEL} to harden)"
    options.add_model(parser, "--start-from", about=about)


def run(args: Namespace) -> int:
    from advshape.api.train import train

    start = options.victim_if_named(args, "points", "device")
    chosen = options.given(args, TrainingSettings, TrialOptions, RunOptions)
    card = train(args.dataset, args.out, start_from=start, device=args.device, progress=True, **chosen)
    if args.json:
        print(json.dumps(card, indent=2))
        return 0
    for split, accuracy in card["accuracy"].items():
        print(f"{split} accuracy: {accuracy['rate']:.2%} ({accuracy['correct']} of {accuracy['clouds']})")
    if card["accuracy"]:
        split, accuracy = list(card["accuracy"].items())[-1]
        print(f"confusion on the {split} split", *_confusion_lines(card["classes"], accuracy["confusion"]), sep="\n")
    print(f"wrote {args.out}")
    return 0


def _confusion_lines(classes: list[str], confusion: list[list[int]]) -> list[str]:
    """One line for each true class. A full matrix of 40 classes would not fit a terminal; --json has it."""
    lines = []
    for index, (name, row) in enumerate(zip(classes, confusion, strict=True)):
        mistakes = sorted(
            ((count, other) for other, count in zip(classes, row, strict=True) if count and other != name), reverse=True
        )
        taken_for = ", ".join(f"{other} {count}" for count, other in mistakes)
        lines.append(f"  {name:<{max(map(len, classes))}}  {row[index]:>4} of {sum(row):<4} {taken_for}".rstrip())
    return lines
