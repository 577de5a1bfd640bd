"""Judge real scans of a printed result."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from advshape.cli import options
from advshape.cli.display import complain, each_that_works, exit_status, show, wrapped
from advshape.options import TrialOptions

if TYPE_CHECKING:
    from advshape.trials.placement import Placement
    from advshape.trials.verification import Verification


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the result folder that was printed")
    parser.add_argument("scans", nargs="+", metavar="SCAN", help="meshes or clouds, in any units and pose")
    parser.add_argument("--merge", action="store_true", help="the scans are parts of one print: give one verdict")
    parser.add_argument("--out", type=Path, metavar="FILE.html", help="the report; default: FOLDER/verification.html")
    options.add(parser, TrialOptions, "columns", "seed")
    options.add_model(parser, about="default: the one that was attacked")


def run(args: Namespace) -> int:
    from advshape.formats.shapes import load_shape
    from advshape.trials.printed import PrintedResult
    from advshape.trials.verification import REPORT, check_report_path

    seed = TrialOptions(**options.given(args, TrialOptions)).seed
    report = args.out or args.folder / REPORT
    check_report_path(report, args.folder, [*args.scans, args.model])
    printed = PrintedResult(args.folder, options.victim_if_named(args, "device"), seed, args.device)

    def place(name: str) -> "Placement":
        return printed.place(load_shape(name, columns=args.columns))

    def verify(name: str) -> "Verification":
        return _told(printed.verify(place(name)), args.json)

    if args.merge:
        placements = each_that_works(place, args.scans)
        verifications = [_told(printed.verify_merged(placements), args.json)] if placements else []
        used = [part for found in verifications if found.matches for part in found.parts]
    else:
        used = verifications = each_that_works(verify, args.scans)
    if args.json:
        print(json.dumps([found.to_json() for found in verifications], indent=2))
    if verifications:
        _write(verifications, report, args)
    return exit_status(sum(found.matches for found in used), len(args.scans))


def _told(found: "Verification", as_json: bool) -> "Verification":
    from advshape.report.verification import finding, fit_sentence, outcome, verdict_table

    for each in (*found.parts, found):
        if not each.matches:
            complain(f"{finding(each.to_json())} {fit_sentence(each.to_json())}")
    if found.matches and not as_json:
        record = found.to_json()
        table = verdict_table([record]).without_constant(["scan"])
        show(
            *wrapped(finding(record), 0), *wrapped(outcome(record).lead), *wrapped(fit_sentence(record)), *table.lines()
        )
    return found


def _write(verifications: Sequence["Verification"], report: Path, args: Namespace) -> None:
    from advshape.trials.verification import write_report

    try:
        write_report(verifications, report)
    except OSError as error:
        if args.out:
            raise
        # The result may be someone else's, or archived. The verdict stands without its page.
        complain(f"can't write {report}: {error.strerror or error}. Pass --out to put the report elsewhere.")
    else:
        if not args.json:
            show(f"wrote {report}")
