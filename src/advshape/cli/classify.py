"""Say what the model takes each shape for."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from advshape.cli import options
from advshape.cli.display import each_that_works, exit_status, show


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shapes", nargs="+", metavar="SHAPE", help="files, or samples")
    options.add_defenses(parser, attacking=False)
    options.add_calibration(parser)
    options.add_shared(parser)
    options.add_model(parser)


def run(args: Namespace) -> int:
    from advshape.api.classify import Prediction, classifier
    from advshape.formats.shapes import load_shape
    from advshape.progress import say

    predict, assumed = (
        classifier(options.victim_from(args), **options.given(args, "defenses", "calibration", "seed")),
        [],
    )

    def work(name: str) -> Prediction:
        shape = load_shape(name, args.up)
        assumed.append(shape.up is None)
        prediction = predict(shape)
        if not args.json:
            remarks = ["rejected by the detector"] * prediction.rejected + [
                f"undefended: {prediction.undefended}"
            ] * bool(args.defenses)
            show("; ".join([f"{name}: {prediction.label} ({prediction.probability:.1%})", *remarks]))
        return prediction

    predictions = each_that_works(work, args.shapes)
    if any(assumed):
        say(f"Z up assumed for {sum(assumed)} of {len(assumed)}; --up says otherwise.")
    if args.json:
        print(json.dumps([asdict(prediction) for prediction in predictions], indent=2))
    return exit_status(len(predictions), len(args.shapes))
