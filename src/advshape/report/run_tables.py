"""The tables of an evaluation, from its summary. Older summaries lack some of them."""

from collections.abc import Iterator, Sequence
from typing import Any

from advshape.catalogue import NONE
from advshape.judge.verdict import OUTCOMES
from advshape.metrics.rows import CleanRow, Row, grouped
from advshape.report.rankings import matching
from advshape.report.tables import Table, share, with_interval
from advshape.report.wording import CONDITION_MEANINGS, Record, attack_name, behind, change, listed, threat, unit_of

TEXT_COLUMNS = "object", "label", "model", "attacked", "method", "target", "target_rule", "answer", "error"
"""How the names of those columns end whose text may look like a number."""
_MAY_BE_CONSTANT = "model", "attack", "threat", "defence", "knew the defence", "defence known", "distances in"
_OUTCOMES = [outcome.replace("_", " ") for outcome in OUTCOMES]
_DISTORTIONS = {
    "mean distance": ("mean_surface_distance", "mean"),
    "its median": ("mean_surface_distance", "median"),
    "mean distance, mm": ("mean_surface_distance_mm", "mean"),
    "largest shift": ("max_surface_distance", "mean"),
    "largest shift, mm": ("max_surface_distance_mm", "mean"),
    "added roughness, °": ("added_roughness", "mean"),
    "L2 norm": ("whole_cloud_l2_shift", "mean"),
    "distance to clean points": ("mean_distance_to_clean_points", "mean"),
    "points added": ("points_added", "mean"),
    "points dropped": ("points_dropped", "mean"),
}


def run_tables(summary: Record) -> list[Table]:
    """Each names its protocol. Rates are in percent, with a 95% interval and the number of objects."""
    tables = [
        _by_defense(summary),
        *_by_class(summary),
        _worst(summary),
        _clean(summary),
        _results(summary),
        _distortion(summary),
        _comparisons(summary),
        _failures(summary),
    ]
    named = (table._replace(title=f"{table.title}, {summary['protocol']} protocol") for table in tables if table.rows)
    return [table.without_constant(_MAY_BE_CONSTANT) for table in named]


def setting_name(entry: Record) -> str:
    source = "" if entry["attacked"] == entry["model"] else f" from {entry['attacked']}"
    known = "" if entry["known"] == NONE else f", knowing {entry['known']}"
    target = "" if entry["target"] == NONE else f" to {entry['target']}"
    return f"{entry['method']}{target} on {entry['model']}{source}{known}"


def _knew(entry: Record) -> str:
    return {True: "yes", False: "no", None: ""}[entry["knew_defense"]]


def _column_name(defense: str) -> str:
    return "no defence" if defense == NONE else f"behind {defense}"


def _threat(summary: Record, entry: Record) -> str:
    return threat(entry, unit_of(summary, entry["model"]))


def _robust_accuracy(entry: Record | None) -> str:
    """An object that was not evaluated might have held."""
    if entry is None:
        return ""
    if entry["robust_accuracy"]["rate"] is None:
        return "not evaluated"
    return with_interval(entry["robust_accuracy"], is_at_least=entry["not_evaluated"] > 0)


def _median(summary: Record, case: Record, entry: Record) -> str:
    """Only `standard` looks for the change that is needed."""
    if not case.get("is_standard") or "median_change" not in entry or not entry["broken"] + entry["held"]:
        return ""
    if entry["median_change"] is None:
        return "half or more held"
    return change(entry["median_change"], case["constraint"], unit_of(summary, case["model"]))


def _by_defense(summary: Record) -> Table:
    defenses = list(dict.fromkeys(entry["defense"] for entry in summary["clean"]))
    rows = []
    for model, entries in grouped(summary.get("by_defense", []), lambda entry: entry["model"]).items():
        clean = {entry["defense"]: with_interval(entry) for entry in summary["clean"] if entry["model"] == model}
        rows.append([model, "no attack", "", *(clean.get(name, "") for name in defenses)])
        for (name, knew), group in grouped(entries, lambda e: (attack_name(e), e["known"] != NONE)).items():
            cells = {entry["defense"]: _robust_accuracy(entry) for entry in group}
            name += ", knowing the defence" if knew else ""
            rows.append([model, name, _threat(summary, group[0]), *(cells.get(each, "") for each in defenses)])
    header = ["model", "attack", "threat", *map(_column_name, defenses)]
    note = "The share of all objects that the model still reads rightly, with its 95% interval. Higher is more robust."
    if len(defenses) > 1:
        note += " Judge a defence by the attacks that knew it."
    return Table("Robust accuracy by attack and defence", header, rows, note, "attacks")


def _by_class(summary: Record) -> Iterator[Table]:
    """One for each threat, and for each model too if there are defences; and one with no attack."""
    has_defenses = any(entry["defense"] != NONE for entry in summary["clean"])
    by_table = grouped(
        summary.get("by_class", []), lambda case: (case["model"] if has_defenses else "", _threat(summary, case))
    )
    for (model, limit), cases in by_table.items():
        columns = {}
        for case in cases:
            name = _column_name(case["defense"]) if model else case["model"]
            by_label = {each["label"]: each for each in case["classes"]}
            columns[name] = {label: _robust_accuracy(each) for label, each in by_label.items()}
            if (worst := matching(summary["worst_case"], case)) and worst["is_standard"]:
                medians = {label: _median(summary, worst, each) for label, each in by_label.items()}
                columns[f"median change needed, {name}"] = medians
        yield _class_table(f"Robust accuracy{model and f' of {model}'} by class with {limit}", columns)
    clean = {
        model: {each["label"]: _robust_accuracy(each) for each in entries}
        for model, entries in summary.get("clean_by_class", {}).items()
        if summary["clean_accuracy"][model] is not None
    }
    yield _class_table("Clean accuracy by class", clean)


def _class_table(title: str, columns: dict[str, dict[str, str]]) -> Table:
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    rows = [[label, *(cells.get(label, "") for cells in columns.values())] for label in labels]
    note = "The weakest class of the first column comes first. With few objects in a class, 95% intervals are wide."
    return Table(title, ["class", *columns], rows, note, "classes")


def _worst(summary: Record) -> Table:
    header = ["model", "threat", "attacks", "defence", "knew the defence", "robust accuracy", *_OUTCOMES]
    rows = [
        [
            *(e["model"], _threat(summary, e), listed(e.get("methods", [str(e["attacks"])])), e["defense"], _knew(e)),
            _robust_accuracy(e),
            *(str(e.get(outcome, "")) for outcome in OUTCOMES),
            _median(summary, e, e),
        ]
        for e in summary["worst_case"]
    ]
    note = "An object counts only if it holds against every attack of that threat, under every condition."
    return Table("Worst case", [*header, "median change needed"], rows, note, "details")


def _clean(summary: Record) -> Table:
    header = ["model", "defence", "clean accuracy", "correct", "not evaluated"]
    rows = [
        [e["model"], e["defense"], with_interval(e), str(e["correct"]), str(e["not_evaluated"])]
        for e in summary["clean"]
    ]
    section = "details" if summary["attacks"] else ""
    return Table("Clean accuracy", header, rows, "One pass over each object as it was given.", section)


def _results(summary: Record) -> Table:
    header = ["model", "attack", "defence", "knew the defence", "condition", "success", "robust accuracy"]
    rows = [
        [
            *(e["model"], attack_name(e), e["defense"], _knew(e)),
            f"{e['condition']}: {CONDITION_MEANINGS[e['condition']]}",
            with_interval(e["success"]),
            _robust_accuracy(e),
            share(e["clean_accuracy"]["rate"]),
            *(str(e[outcome]) for outcome in OUTCOMES),
        ]
        for e in summary["results"]
        if e["known"] in (e["defense"], NONE)
    ]
    note = (
        "Success is over the objects that are right when clean; robust accuracy is over all. Each has its 95% "
        "interval. Clean accuracy is that of the unattacked objects under the same condition and defence."
    )
    return Table("Success under each condition", [*header, "clean accuracy", *_OUTCOMES], rows, note, "details")


def _distortion(summary: Record) -> Table:
    entries = summary["attacks"]
    columns = {title: cell for title, cell in _DISTORTIONS.items() if any(cell[0] in e["distortion"] for e in entries)}
    rows = [
        [
            *(e["model"], attack_name(e), e["known"], unit_of(summary, e["model"])),
            *(f"{e['distortion'][name][of]:.3g}" if name in e["distortion"] else "" for name, of in columns.values()),
            "" if e["mean_seconds"] is None else f"{e['mean_seconds']:.2f}",
        ]
        for e in entries
        if e["attacked"] == e["model"] or not any(o["model"] == e["attacked"] for o in entries)
    ]
    header = ["model", "attack", "defence known", "distances in", *columns, "seconds"]
    note = "Means over the objects that are right when clean. Time includes making solids and judging."
    return Table("Size of the change and time", header, rows, note, "details")


def _comparisons(summary: Record) -> Table:
    found = summary.get("comparisons", {})
    sides = [
        (
            threat(group, unit_of(summary, pair["names"][0])),
            [behind(name, group["defense"]) for name in pair["names"]],
            pair,
        )
        for group in found.get("models", [])
        for pair in group["pairs"]
    ]
    sides += [
        (_threat(summary, pair), [behind(pair["model"], pair["defense"]), pair["model"]], pair)
        for pair in found.get("defenses", [])
    ]
    rows = [
        [
            *(limit, *names, str(pair["objects"])),
            *map(str, (*pair["held_alone"], *(pair["larger_change"] or ("", "")))),
            f"{pair['p']:.2g}",
            "neither" if pair["ahead"] is None else "AB"[pair["ahead"]],
        ]
        for limit, names, pair in sides
    ]
    header = [
        "threat",
        "A",
        "B",
        "objects",
        "only A holds",
        "only B holds",
        "A needs more change",
        "B needs more change",
    ]
    note = "Exact sign tests on the objects that were evaluated in full on both sides, with Bonferroni's correction."
    return Table("Paired comparisons", [*header, "p", "ahead beyond chance"], rows, note, "details")


def _failures(summary: Record) -> Table:
    by_cause = grouped(summary["failures"], lambda failure: (failure["object"], failure["error"]))
    rows = [[name, listed((each["attack"] for each in group), 2), cause] for (name, cause), group in by_cause.items()]
    return Table("Objects not evaluated", ["object", "attacks", "cause"], rows, "", "details")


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
