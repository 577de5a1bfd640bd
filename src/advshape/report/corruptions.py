"""The tables of a run's `corruptions`."""

from collections.abc import Mapping
from typing import Any

from advshape.catalogue import NONE
from advshape.report.tables import Table, percent, with_interval

Entry = Mapping[str, Any]


def corruption_tables(summary: Entry) -> list[Table]:
    """The short one, for the terminal too. None for a run without corruptions."""
    if not (found := summary.get("corruptions")):
        return []
    groups = list(found["results"][0]["by_group"])
    rows = [
        [
            entry["model"],
            entry["defense"],
            "unknown" if entry["rate"] is None else with_interval(entry),
            *(percent(entry["by_group"][group]) for group in groups),
            _worst_kind(entry),
            str(entry["not_evaluated"]),
        ]
        for entry in found["results"]
    ]
    origin = "published" if found["files"] else "simulated"
    title = f"Corruption error, on {origin} clouds ({found['clouds_per_object']} of each object)"
    note = "The share of wrong answers, as a mean over kinds and severities. A detector's rejection counts as wrong."
    return [Table(title, ["model", "defence", "error", *groups, "worst kind", "not evaluated"], rows, note)]


def tables_by_kind(summary: Entry) -> list[Table]:
    """One for each model and defence."""
    tables = []
    for entry in summary.get("corruptions", {}).get("results", []):
        rates = {(each["kind"], each["severity"]): each["rate"] for each in entry["by_kind_and_severity"]}
        severities = sorted({severity for _, severity in rates})
        rows = [
            [kind, percent(mean), *(percent(rates.get((kind, severity))) for severity in severities)]
            for kind, mean in entry["by_kind"].items()
        ]
        behind = "" if entry["defense"] == NONE else f" behind {entry['defense']}"
        header = ["kind", "mean", *(f"severity {severity}" for severity in severities)]
        note = "In percent. For occlusion and lidar, a severity is one of five sides."
        tables.append(Table(f"Corruption error of {entry['model']}{behind}", header, rows, note, "details"))
    return tables


def _worst_kind(entry: Entry) -> str:
    rates = {kind: rate for kind, rate in entry["by_kind"].items() if rate}
    if not rates:
        return ""
    kind = max(rates, key=rates.__getitem__)
    return f"{kind} {percent(rates[kind])}"
