"""Judge real scans of a printed result."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from advshape.cli import options
from advshape.cli.display import complain, each_that_works, exit_status, show, verdict_lines
from advshape.options import TrialOptions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the result folder that was printed")
    parser.add_argument("scans", nargs="+", metavar="SCAN", help="meshes or clouds, in any units and pose")
    options.add(parser, TrialOptions, "seed")
    options.add_model(parser, about="default: the one that was attacked")


def run(args: Namespace) -> int:
    from advshape.formats.shapes import load_shape
    from advshape.trials.verification import PrintedResult, Verification

    seed = TrialOptions(**options.given(args, TrialOptions)).seed
    printed = PrintedResult(args.folder, options.victim_if_named(args, "device"), seed, args.device)

    def work(name: str) -> Verification:
        found = printed.verify(load_shape(name))
        fit = f"{found.mean_deviation_mm:.2f} mm from the STL on average (95% within {found.p95_deviation_mm:.2f} mm)"
        if not found.matches:
            complain(f"{name}: it doesn't show this object: at best {fit}, covering {found.coverage:.0%}.")
        elif not args.json:
            heading = f"{name}: {fit}; covers {found.coverage:.0%}; {found.dropped:.1%} dropped as stray"
            show("\n".join([heading, *verdict_lines(found.verdicts)]))
        return found

    verifications = each_that_works(work, args.scans)
    if args.json:
        print(json.dumps([found.to_json() for found in verifications], indent=2))
    return exit_status(sum(found.matches for found in verifications), len(args.scans))
