"""The files that a finished run leaves in its folder."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from advshape import __version__
from advshape.catalogue import NONE
from advshape.errors import InputError
from advshape.formats import npz_sets
from advshape.formats.datasets import numbered_classes
from advshape.formats.items import Dataset
from advshape.metrics.rows import CleanRow, Row, grouped
from advshape.metrics.summary import summarise
from advshape.report.charts import Chart, run_charts
from advshape.report.corruptions import corruption_tables, tables_by_kind
from advshape.report.exports import exports
from advshape.report.page import framed
from advshape.report.run_tables import TEXT_COLUMNS, csv_rows, run_tables, setting_name
from advshape.report.tables import Table, as_csv, from_csv
from advshape.runs.pictured import INDEX, job_index
from advshape.runs.run import Run
from advshape.runs.solids import write_solids
from advshape.runs.store import EXPORTS, FORMAT, RESULTS_VERSION, RunFolder

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Evaluation:
    folder: Path
    summary: dict[str, Any]
    """As in summary.json."""
    rows: list[dict[str, Any]]
    """As in results.csv."""
    tables: Sequence[Table]

    @property
    def passed(self) -> bool:
        """Whether it met `min_robust_accuracy` and `baseline`, as far as they were asked for."""
        return all(self.summary[name]["passed"] for name in ("gate", "baseline") if name in self.summary)

    def _repr_html_(self) -> str:
        return framed((self.folder / "report.html").read_text("utf-8"))

    def __repr__(self) -> str:
        return "\n\n".join(table.as_text() for table in self.tables)


def load_evaluation(folder: str | PathLike[str]) -> Evaluation:
    """A finished run, written by this or an earlier version."""
    stored = RunFolder(Path(folder))
    summary = stored.read("summary.json")
    if "results" not in summary or not (stored.path / "results.csv").is_file():
        raise InputError(f"{folder} is not a finished run: it needs a summary.json and a results.csv.")
    if summary["format"] > FORMAT:
        raise InputError(f"{folder}: written by a newer advshape (run format {summary['format']}). Upgrade to read it.")
    if summary["format"] == 1:  # The budget was part of the constraint's name.
        for entry in (*summary["attacks"], *summary["worst_case"]):
            entry["constraint"], _, budget = entry["constraint"].partition(" ")
            entry["budget"] = float(budget) if budget else None
    rows = from_csv((stored.path / "results.csv").read_text("utf-8-sig"), TEXT_COLUMNS)
    return Evaluation(stored.path, summary, rows, tables_of(summary))


def tables_of(summary: dict[str, Any]) -> list[Table]:
    return [*run_tables(summary), *corruption_tables(summary), *tables_by_kind(summary)]


def summary_of(run: Run, dataset: Dataset, clean: Sequence[CleanRow], rows: Sequence[Row]) -> dict[str, Any]:
    attempts: list[tuple[Row | CleanRow, str]] = [(row, setting_name(row.setting._asdict())) for row in rows]
    attempts = attempts or [(row, row.model) for row in clean]
    failures = [
        {"object": row.object, "attack": attack, "error": row.error, "traceback": row.traceback}
        for row, attack in attempts
        if row.error
    ]
    for trace in dict.fromkeys(filter(None, (failure["traceback"] for failure in failures))):
        log.error("%s", trace)
    return {
        "format": FORMAT,
        "results_version": RESULTS_VERSION,
        "version": __version__,
        "dataset": dataset.name,
        "protocol": run.experiment.options.protocol,
        "objects": len({row.object for row in clean}),
        "left_out": {label: len(items) for label, items in grouped(dataset.left_out, lambda item: item.label).items()},
        "distance_units": {
            name: model.victim.units if model.victim.works_at_true_size else "radius"
            for name, model in run.experiment.models.items()
        },
        **summarise(clean, rows),
        "thresholds": run.thresholds,
        "failures": failures,
    }


def write_run(
    run: Run,
    summary: dict[str, Any],
    clean: Sequence[CleanRow],
    rows: Sequence[Row],
    tables: Sequence[Table],
    page: str,
) -> Evaluation:
    """`summary.json` comes last, and marks the run as whole."""
    lines = list(csv_rows(summary["protocol"], clean, rows))
    by_setting = grouped(rows, lambda row: row.setting)
    names = _cloud_files(list(by_setting.values()))
    solids = {}
    for attack, group, name in zip(summary["attacks"], by_setting.values(), names, strict=True):
        if name not in (entry.get("clouds") for entry in summary["attacks"]):
            _write_clouds(run, name, group)
            if run.experiment.keeps_solids:
                keys = {row.object: row.key for row in group if row.points}
                solids[name] = write_solids(run.folder, Path(name).stem, keys)
        attack["clouds"] = name
        attack["solids"] = solids.get(name)
    run.folder.write("results.csv", as_csv(lines))
    run.folder.write("tables.md", "\n".join(table.as_markdown() for table in tables))
    _write_exports(run.folder, [*tables, *run_charts(summary)], rows)
    run.folder.write("report.html", page)
    run.folder.write("summary.json", text := json.dumps(summary, indent=2) + "\n")
    run.folder.keep_only(run.keys)
    return Evaluation(run.folder.path, json.loads(text), lines, tables)


def _write_exports(folder: RunFolder, items: Sequence[Table | Chart], rows: Sequence[Row]) -> None:
    """An earlier run's go, by the list that it left. Files that the user added stay."""
    earlier = folder.read(INDEX).get("files", [])
    for path in (folder.path / EXPORTS).glob("*"):
        if path.name in earlier:
            path.unlink()
    texts = {name: text for files in exports(items) for name, text in files.items()}
    folder.write(INDEX, json.dumps({"files": list(texts), "jobs": job_index(rows)}))
    for name, text in texts.items():
        folder.write(f"{EXPORTS}/{name}", text)


def _cloud_files(groups: Sequence[Sequence[Row]]) -> list[str]:
    """One name for each attack, however many models judged it."""
    attacks = [(group[0].key, group[0].setting) for group in groups]
    first = dict(reversed(attacks))
    if len(first) == 1:
        return ["adversarial.npz"] * len(groups)
    names = {}
    for number, key in enumerate(dict(attacks), 1):
        words = Path(first[key].attacked).stem, *(word for word in first[key][2:] if word != NONE)
        names[key] = f"adversarial-{number}-" + re.sub(r"[^A-Za-z0-9]+", "-", " ".join(words))[:80] + ".npz"
    return [names[key] for key, _ in attacks]


def _write_clouds(run: Run, name: str, rows: Sequence[Row]) -> None:
    """An object that was not evaluated keeps its row, as zeros."""
    own = run.experiment.models[rows[0].setting.model].about.classes
    classes = list(dict.fromkeys([*numbered_classes(own), *own]))
    others = {
        "test_label": np.array([classes.index(row.label) for row in rows]),
        "target_label": np.array([classes.index(row.target or row.label) for row in rows]),
        "evaluated": np.array([row.points > 0 for row in rows]),
        "classes": np.array(classes),
    }
    clouds = (run.folder.arrays(row.key)["cloud"] if row.points else np.zeros((1, 3)) for row in rows)
    npz_sets.write(run.folder.path / name, clouds, (len(rows), max(1, *(row.points for row in rows))), others)
