"""The tables of an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from advshape.catalogue import NONE
from advshape.judge.verdict import OUTCOMES
from advshape.metrics.rows import CleanRow, Row
from advshape.report.tables import Table, percent, with_interval

Entry = Mapping[str, Any]
TEXT_COLUMNS = "object", "label", "model", "attacked", "method", "target", "target_rule", "answer", "error"
"""How the names of those columns end whose text may look like a number."""
_SETTING = ("model", "attacked", "method", "target")
_DISTORTIONS = {
    "surface distance": ("mean_surface_distance", "mean"),
    "its median": ("mean_surface_distance", "median"),
    "L2 shift": ("whole_cloud_l2_shift", "mean"),
    "to clean points": ("mean_distance_to_clean_points", "mean"),
    "added": ("points_added", "mean"),
    "dropped": ("points_dropped", "mean"),
}


def run_tables(summary: Entry) -> list[Table]:
    """Each names its protocol. Rates are in percent, with a 95% interval and the number of objects."""
    tables = [
        _clean(summary["clean"]),
        _results(summary["results"]),
        _attacks(summary["attacks"]),
        _worst(summary["worst_case"]),
    ]
    named = (table._replace(title=f"{table.title}, {summary['protocol']} protocol") for table in tables if table.rows)
    return [
        table.without_constant(name for name in (*_SETTING, "defence", "knew it") if name in table.header)
        for table in named
    ]


def setting_name(entry: Entry) -> str:
    source = "" if entry["attacked"] == entry["model"] else f" from {entry['attacked']}"
    known = "" if entry["known"] == NONE else f", knowing {entry['known']}"
    target = "" if entry["target"] == NONE else f" to {entry['target']}"
    return f"{entry['method']}{target} on {entry['model']}{source}{known}"


def _setting(entry: Entry) -> list[str]:
    return [entry[key] if key != "attacked" or entry[key] != entry["model"] else "" for key in _SETTING]


def _knew(entry: Entry) -> str:
    return {True: "yes", False: "no", None: ""}[entry["knew_defense"]]


def _threat(entry: Entry) -> str:
    return entry["constraint"] if entry["budget"] is None else f"{entry['constraint']} {entry['budget']:.3g}"


def _robust_accuracy(entry: Entry) -> str:
    """An object that was not evaluated might have held."""
    if entry["robust_accuracy"]["rate"] is None:
        return "not evaluated"
    return ("at least " if entry["not_evaluated"] else "") + with_interval(entry["robust_accuracy"])


def _clean(entries: Sequence[Entry]) -> Table:
    rows = [[e["model"], e["defense"], with_interval(e), str(e["correct"]), str(e["not_evaluated"])] for e in entries]
    return Table(
        "Clean accuracy",
        ["model", "defence", "accuracy", "correct", "not evaluated"],
        rows,
        "One pass over each object as it was given.",
    )


def _results(entries: Sequence[Entry]) -> Table:
    header = [
        *_SETTING,
        "defence",
        "knew it",
        "condition",
        "success",
        "robust accuracy",
        "clean",
        "broken/held/wrong/failed",
    ]
    rows = [
        [
            *_setting(e),
            e["defense"],
            _knew(e),
            e["condition"],
            with_interval(e["success"]),
            _robust_accuracy(e),
            percent(e["clean_accuracy"]["rate"]),
            "/".join(str(e[outcome]) for outcome in OUTCOMES),
        ]
        for e in entries
        if e["known"] == e["defense"] or e["known"] == NONE
    ]
    note = (
        "Success is over the objects that are right when clean; robust accuracy is over all. Brackets hold 95% "
        "intervals over objects. Clean is the accuracy on the unattacked objects under the same condition and defence."
    )
    return Table("Attacks", header, rows, note)


def _attacks(entries: Sequence[Entry]) -> Table:
    columns = {title: cell for title, cell in _DISTORTIONS.items() if any(cell[0] in e["distortion"] for e in entries)}
    rows = [
        [
            *_setting(e),
            e["known"],
            *(f"{e['distortion'][name][of]:.3g}" if name in e["distortion"] else "" for name, of in columns.values()),
            "" if e["mean_seconds"] is None else f"{e['mean_seconds']:.1f}",
        ]
        for e in entries
        if e["attacked"] == e["model"] or not any(o["model"] == e["attacked"] for o in entries)
    ]
    header = [*_SETTING, "defence known", *columns, "seconds"]
    return Table("Mean distortion and time", header, rows, "Time includes making solids and judging.")


def _worst(entries: Sequence[Entry]) -> Table:
    rows = [[e["model"], _threat(e), e["defense"], _knew(e), str(e["attacks"]), _robust_accuracy(e)] for e in entries]
    note = "An object counts only if it holds against every attack with that constraint, under every condition."
    return Table("Worst case", ["model", "constraint", "defence", "knew it", "attacks", "robust accuracy"], rows, note)


def csv_rows(protocol: str, clean: Sequence[CleanRow], rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """One for each object and attack or, with no attacks, for each object and model."""
    by_object = {(row.object, row.model): row for row in clean}
    listed: Sequence[Row | CleanRow] = rows or clean
    for row in listed:
        seen = by_object[row.object, row.model if isinstance(row, CleanRow) else row.setting.model]
        cells: dict[str, Any] = {"object": row.object, "label": row.label, "protocol": protocol, "model": seen.model}
        cells |= {_column(defense, "clean_answer"): answer for defense, answer in seen.answers.items()}
        if isinstance(row, Row):
            cells |= {
                "attacked": row.setting.attacked,
                "method": row.setting.method,
                "known_defense": row.setting.known,
            }
            cells |= {"target_rule": row.setting.target, "target": row.target, "own_condition": row.own_condition}
            cells |= {"outcome": row.deciding(row.setting.known).outcome, **row.details}
            for (defense, condition), verdict in row.verdicts.items():
                for part in ("outcome", "success", "clean_accuracy", "answer"):
                    cells[_column(defense, f"{condition}_{part}")] = getattr(verdict, part)
            cells |= {**row.distortion, "printable": row.printable, "steps": row.steps, "seconds": row.seconds}
        yield cells | {"error": row.error}


def _column(defense: str, name: str) -> str:
    return name if defense == NONE else f"{defense}/{name}"
