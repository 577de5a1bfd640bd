"""Train PointNet++ SSG on a data set. The same command resumes an interrupted run."""

import json
from argparse import ArgumentParser, Namespace

from advshape.cli.options import add_overwrite, add_shared, given
from advshape.training.settings import TrainingSettings


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", help="a folder in the layout of modelnet40_ply_hdf5_2048")
    parser.add_argument("--out", required=True, metavar="FILE", help="the model file to write (.safetensors)")
    parser.add_argument("--epochs", type=int, help=f"default: {TrainingSettings.epochs}")
    parser.add_argument("--points", type=int, help=f"the model's input size (default: {TrainingSettings.points})")
    parser.add_argument("--batch-size", type=int, help=f"default: {TrainingSettings.batch_size}")
    add_shared(parser)
    add_overwrite(parser)


def run(args: Namespace) -> int:
    from advshape.api.train import train

    options = given(args, "epochs", "points", "batch_size", "up", "seed", "device", "overwrite")
    card = train(args.dataset, args.out, progress=True, **options)
    if args.json:
        print(json.dumps(card, indent=2))
        return 0
    for split, accuracy in card["accuracy"].items():
        print(f"{split} accuracy: {accuracy['rate']:.2%} ({accuracy['correct']} of {accuracy['clouds']})")
    print(f"wrote {args.out}")
    return 0
