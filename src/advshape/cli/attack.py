"""Turn shapes into objects that the model misreads, and judge them."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from advshape.cli import options
from advshape.cli.display import complain, exit_status, show, wrapped
from advshape.errors import InputError
from advshape.options import AttackOptions, RunOptions, SearchOptions, TrialOptions

if TYPE_CHECKING:
    from advshape.trials.result import Result


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "shapes", nargs="*", metavar="SHAPE", default=["chair"], help="files, or samples (default: chair)"
    )
    options.add_out(parser)
    for each in (AttackOptions, SearchOptions, TrialOptions):
        options.add(parser, each)
    options.add(parser, RunOptions, "overwrite")
    options.add_model(parser)


def run(args: Namespace) -> int:
    from advshape.api.attack import attack_each

    jobs = _free_jobs(args)
    if not jobs:
        return 2
    chosen = options.given(args, AttackOptions, SearchOptions, TrialOptions)
    records = {}
    with closing(
        attack_each(options.victim_from(args), [shape for shape, _ in jobs], progress=True, **chosen)
    ) as outcomes:
        for index, outcome in outcomes:
            shape, folder = jobs[index]
            if isinstance(outcome, InputError):
                complain(outcome)
                continue
            outcome.save(folder, bool(args.overwrite))
            records[index] = {"file": shape, "folder": str(folder), **outcome.to_json()}
            if outcome.problem:
                complain(f"{shape}: {outcome.problem}")
            if not args.json:
                show(describe(outcome, folder))
    if args.json:
        print(json.dumps([records[index] for index in sorted(records)], indent=2))
    has_problems = any(record["problem"] for record in records.values())
    return exit_status(len(records), len(args.shapes)) or (1 if has_problems else 0)


def _free_jobs(args: Namespace) -> list[tuple[str, Path]]:
    """Each shape with its folder. What would stop a result from being saved is found before the work is done."""
    from tempfile import TemporaryFile

    from advshape.trials.result import check_free

    nearest = next(folder for folder in (args.out, *args.out.absolute().parents) if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"can't write to {args.out}: {error.strerror}.") from error
    jobs = []
    for shape, name in zip(args.shapes, folder_names(args.shapes), strict=True):
        try:
            check_free(args.out / name, bool(args.overwrite), args.shapes)
            jobs.append((shape, args.out / name))
        except InputError as error:
            complain(error)
    return jobs


def folder_names(shapes: Sequence[str]) -> list[str]:
    """Each input's stem, numbered where it repeats, also on file systems that ignore case."""
    stems = [Path(shape).stem.strip(". ") or "shape" for shape in shapes]
    reserved = {stem.casefold() for stem in stems}
    taken, names = set(), []
    for stem in stems:
        name, number = stem, 1
        while name.casefold() in taken or (number > 1 and name.casefold() in reserved):
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def describe(result: "Result", folder: Path) -> str:
    from advshape.report.headline import change_sentences, headline, print_sentence, verdict_table

    record = result.to_json()
    lines = [line for finding in headline(record) for line in wrapped(f"{folder.name}: {finding}", 0)]
    lines += wrapped(" ".join([*change_sentences(record), print_sentence(record)]))
    lines += verdict_table(record).lines()
    return "\n".join([*lines, *wrapped(f"wrote {folder}; open its report.html")])
