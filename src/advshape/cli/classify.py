"""Say what the model takes each shape for."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from advshape.cli import options
from advshape.cli.display import each_that_works, exit_status, show
from advshape.options import AttackOptions, SearchOptions, TrialOptions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shapes", nargs="+", metavar="SHAPE", help="files, or samples")
    options.add(parser, SearchOptions, "defenses")
    options.add(parser, AttackOptions, "calibration")
    options.add(parser, TrialOptions, "up", "columns", "seed")
    options.add_model(parser)


def run(args: Namespace) -> int:
    from advshape.api.classify import Prediction, predictor
    from advshape.formats.shapes import load_shape
    from advshape.progress import say

    chosen = TrialOptions(**options.given(args, TrialOptions))
    predict = predictor(options.victim_from(args), args.defenses, args.calibration, chosen)
    assumed = []

    def work(name: str) -> Prediction:
        shape = load_shape(name, args.up, args.columns)
        assumed.append(shape.up is None)
        prediction = predict(shape)
        line = f"{name}: {prediction.label} ({prediction.probability:.1%})"
        if prediction.rejected:
            line += "; rejected by the detector"
        if args.defenses:
            line += f"; undefended: {prediction.undefended}"
        if not args.json:
            show(line)
        return prediction

    predictions = each_that_works(work, args.shapes)
    if any(assumed):
        say(f"Z up assumed for {sum(assumed)} of {len(assumed)}; --up says otherwise.")
    if args.json:
        print(json.dumps([asdict(prediction) for prediction in predictions], indent=2))
    return exit_status(len(predictions), len(args.shapes))
