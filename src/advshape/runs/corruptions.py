"""A run's corruptions: which they are, where their clouds come from, and what is written of them."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from advshape import plugins
from advshape.catalogue import NONE
from advshape.corruptions.kinds import KINDS, VARIANTS, Variant
from advshape.errors import InputError, unknown_name
from advshape.formats import modelnet_c
from advshape.formats.datasets import is_path, open_dataset
from advshape.formats.items import Dataset, Item, plain_name
from advshape.metrics.corruptions import CorruptedRow, corruption_errors
from advshape.metrics.rows import grouped
from advshape.report.tables import as_csv
from advshape.runs.jobs import CorruptionStep
from advshape.runs.run import Run

log = logging.getLogger(__name__)
ALL = "all"
Entry = dict[str, Any]


class Corruptions(NamedTuple):
    variants: tuple[Variant, ...]
    folder: Path | None = None
    """Of the published files. Without it, the clouds are made from the objects."""
    up: str | None = None
    """Of those files."""

    @property
    def description(self) -> Entry:
        return {"variants": [variant.name for variant in self.variants], "are_published": self.folder is not None}


def is_published(source: Any) -> bool:
    return is_path(source) and bool(modelnet_c.files_of(Path(source)))


def choose_corruptions(asked: Any, source: Any, up: str | None) -> Corruptions | None:
    """`asked` has kinds or "all", and may have the published files' folder. So may `source`, the data set."""
    words = plugins.listed(asked)
    folders = [word for word in words if is_published(word)]
    names = [_kind(word) for word in words if word not in folders]
    if len(folders) > 1:
        raise InputError("--corruptions takes one folder of published files.")
    if names == [NONE] or not (words or is_published(source)):
        return None
    kinds = [name for name in names if name != NONE] if names and ALL not in names else list(KINDS)
    wanted = tuple(variant for variant in VARIANTS if variant.kind in kinds)
    if folders:
        return _published(Path(folders[0]), wanted, names, up if source in (None, folders[0]) else None)
    return _published(Path(source), wanted, names, up) if is_published(source) else Corruptions(wanted)


def _kind(word: Any) -> str:
    if (name := plain_name(str(word))) in (ALL, NONE, *KINDS):
        return name
    if is_path(word) and Path(word).exists():
        raise InputError(f"{word} is no folder of ModelNet40-C's files, such as data_gaussian_1.npy and label.npy.")
    raise unknown_name("kind for --corruptions", str(word), (ALL, *KINDS))


def _published(folder: Path, wanted: Sequence[Variant], named: Sequence[str], up: str | None) -> Corruptions:
    files = modelnet_c.files_of(folder)
    present = tuple(variant for variant in wanted if variant in files)
    kinds = {variant.kind for variant in present}
    absent = [variant for variant in wanted if variant not in files]
    if needed := [variant for variant in absent if not present or variant.kind in set(named) - kinds]:
        raise InputError(f"{folder} has no data_{needed[0].name}.npy.")
    if absent:
        counts = f"{len(absent)} of the {len(wanted)} files, such as data_{absent[0].name}.npy"
        log.warning("%s lacks %s. The error is over the others, and is not ModelNet40-C's own.", folder, counts)
    return Corruptions(present, folder, up)


def objects_for(corruptions: Corruptions, whole: Dataset, part: Sequence[Item], classes: Sequence[str]) -> list[Item]:
    """The `part` of the data set or, with published files, its rows of those."""
    if corruptions.folder is None:
        return list(part)
    theirs = open_dataset(corruptions.folder, "test", None, classes).items
    if [(item.row, item.label) for item in theirs] != [(item.row, item.label) for item in whole.items]:
        counts = f"{len(theirs)} labels don't match the {len(whole.items)} of {whole.name}"
        raise InputError(f"{corruptions.folder}: its {counts}, row by row.")
    stored = modelnet_c.files_of(corruptions.folder)
    files = {variant.name: stored[variant] for variant in corruptions.variants}
    return [item._replace(read=partial(modelnet_c.corrupted, files, item.row, corruptions.up)) for item in part]


def add_corruptions(
    summary: Entry, run: Run, corruptions: Corruptions, models: Sequence[str], items: Sequence[Item]
) -> None:
    """Classify the corrupted clouds, write their tables, and add their figures and failures to the summary."""
    defenses = tuple(run.experiment.defenses)
    are_published = corruptions.folder is not None
    rows = run.corrupt([CorruptionStep(m, defenses, corruptions.variants, are_published) for m in models], items)
    for trace in dict.fromkeys(filter(None, (row.traceback for row in rows))):
        log.error("%s", trace)
    results = list(corruption_errors(rows, corruptions.variants, (NONE, *defenses)))
    summary["corruption_error"] = {entry["model"]: entry["rate"] for entry in results if entry["defense"] == NONE}
    summary["corruptions"] = {
        "files": corruptions.folder and corruptions.folder.resolve().name,
        "clouds_per_object": len(corruptions.variants),
        "results": results,
    }
    summary["failures"] += [failure for row in rows for failure in _failures(row)]
    run.folder.write("corruptions.csv", as_csv([line for entry in results for line in _lines(entry)]))
    answers = [_answers(row, defense, corruptions.variants) for row in rows for defense in (NONE, *defenses)]
    run.folder.write("corruption_answers.csv", as_csv(answers))


def _failures(row: CorruptedRow) -> Iterator[Entry]:
    for problem, names in grouped(row.problems, row.problems.__getitem__).items():
        which = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more corruptions"
        error = f"left out of {which}: {problem}"
        yield {
            "object": row.object,
            "attack": f"corruptions on {row.model}",
            "error": error,
            "traceback": row.traceback,
        }


def _lines(entry: Entry) -> Iterator[Entry]:
    for each in entry["by_kind_and_severity"]:
        low, high = each["interval"] or (None, None)
        yield {
            **{key: entry[key] for key in ("model", "defense")},
            **{key: each[key] for key in ("kind", "severity")},
            **{"error": each["rate"], "low": low, "high": high},
            **{key: each[key] for key in ("objects", "not_evaluated")},
        }


def _answers(row: CorruptedRow, defense: str, variants: Sequence[Variant]) -> Entry:
    answers = {variant.name: row.answers.get(variant.name, {}).get(defense) for variant in variants}
    return {"object": row.object, "label": row.label, "model": row.model, "defense": defense, **answers}
