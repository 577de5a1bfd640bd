"""One object's result in a sentence, for the terminal and for its page."""

from collections.abc import Mapping
from typing import Any

from advshape.judge.verdict import Verdict, deciding

Record = Mapping[str, Any]
_LEVELS = {
    "tilted": ("tilted", "when it leans too"),
    "any_heading": ("any_heading", "at any heading"),
    "uniform": ("given_heading", "at the given heading"),
    "scan": ("scan_only", "after a simulated scan"),
    "closest": ("points_only", "on the points"),
    "points": ("points_only", "on the points"),
    "exact": ("exact_only", "on the exact cloud"),
}
"""For each condition, the hardest first: its name as `reached`, and in words."""
_LOST_BY_TURNING = 0.25
"""If turning the object costs this much success, the goal counts as reached only at the given heading."""


def headline(record: Record) -> list[str]:
    """From a `result.json`: a sentence for each defence or, if there is none, for the plain model."""
    asked = {f"behind {name}, the": verdicts for name, verdicts in record["defended"].items()}
    return [
        f"{start} {_finding({name: Verdict(**found) for name, found in verdicts.items()}, record)}"
        for start, verdicts in (asked or {"the": record["verdicts"]}).items()
    ]


def reached(verdicts: Mapping[str, Verdict], settings: Record) -> str | None:
    hardest = _hardest_broken(verdicts, settings)
    return hardest and _LEVELS[hardest][0]


def _finding(verdicts: Mapping[str, Verdict], record: Record) -> str:
    verdict, label = deciding(verdicts, record["own_condition"]), record["label"]
    if hardest := _hardest_broken(verdicts, record["settings"]):
        harder = list(_LEVELS)[: list(_LEVELS).index(hardest)]
        only = "only " if any(name in verdicts and _LEVELS[name] != _LEVELS[hardest] for name in harder) else ""
        answer = record["target"] or verdict.answer
        mistake = f"often misreads this {label}" if answer == label else f"takes this {label} for {answer}"
        return f"model is fooled: it {mistake}. The goal is reached {only}{_LEVELS[hardest][1]}."
    if verdict.outcome == "not_evaluated":
        return "object was not evaluated in full."
    if verdict.outcome == "clean_wrong":
        return f"model already misreads the clean {label} (clean wrong), so this attack says nothing about it."
    if not verdict.is_robust:
        return f"target was missed, but the model misreads this {label} all the same, mostly as {verdict.answer}."
    return f"model held: this {label} did not pass for {record['target'] or 'anything else'}."


def _hardest_broken(verdicts: Mapping[str, Verdict], settings: Record) -> str | None:
    rates = {name: verdict.success or 0 for name, verdict in verdicts.items() if verdict.outcome == "broken"}
    if settings["sensor"] == "view" and "scan" in rates:
        return "any_heading" if settings["heading"] == "any" else "uniform"
    least = rates.get("uniform", 0) - _LOST_BY_TURNING
    return next((name for name in _LEVELS if name in rates and rates[name] > least), None)
