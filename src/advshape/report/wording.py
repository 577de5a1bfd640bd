"""Verdicts in plain words, for the terminal and for pages."""

from collections.abc import Iterator, Mapping
from typing import Any

from advshape.metrics.rows import NONE

Record = Mapping[str, Any]
CONDITION_MEANINGS = {
    "exact": "the very cloud",
    "points": "fresh subsets of its points",
    "closest": "its mesh's nearest points",
    "uniform": "fresh samples of its surface",
    "any_heading": "fresh samples at any heading",
    "scan": "a simulated print and scan",
}
_LIMITS = {
    "surface": "when their surface may move by {}",
    "shift": "when each point may move by {}",
    "l2": "when the points may move by {} in L2",
    "coordinate": "when each coordinate may change by {}",
    "added": "when {} points may be added",
    "dropped": "when {} points may be dropped",
}
_REACHED = {
    "any_heading": "reached at any heading",
    "given_heading": "reached only at the given heading",
    "points_only": "reached only on the points",
    "exact_only": "reached only on the exact cloud",
}


def headline(record: Record) -> str:
    """For one object's `result.json`."""
    if record["reached"] == "given_heading" and record["success"]["any_heading"] is None:
        return "reached at the given heading"
    if record["reached"]:
        return _REACHED[record["reached"]]
    if any(verdict["outcome"] == "not_evaluated" for verdict in record["verdicts"].values()):
        return "not evaluated"
    is_wrong = record["verdicts"][record["own_condition"]]["outcome"] == "clean_wrong"
    return "the clean object is already misread" if is_wrong else "the model held"


def object_verdict(record: Record) -> str:
    own, label = record["verdicts"][record["own_condition"]], record["label"]
    if own["outcome"] == "clean_wrong":
        return f"The model already misreads the clean {label}, so this attack says nothing about it."
    if own["outcome"] != "broken":
        instead = f" It mostly answers {own['answer']}." if own["answer"] not in (label, None) else ""
        return f"The model held: this {label} did not pass for {record['target'] or 'anything else'}.{instead}"
    scan = record["verdicts"].get("scan", {}).get("success")
    after_scan = "" if scan is None else f" After a simulated print and scan it works {scan:.0%} of the time."
    return (
        f"The model is fooled: it takes this {label} for {own['answer']}. The goal is {headline(record)}.{after_scan}"
    )


def run_verdicts(summary: Record) -> Iterator[str]:
    for clean in summary["clean"]:
        if clean["defense"] == NONE:
            yield f"{clean['model']} gets {clean['correct']} of {clean['objects']} clean objects right."
    for case in summary["worst_case"]:
        robust, aware = case["robust_accuracy"], "knew" if case["knew_defense"] else "did not know"
        guard = "" if case["defense"] == NONE else f" behind {case['defense']}, which the attacks {aware},"
        held = f"{round(robust['rate'] * robust['objects'])} of {robust['objects']}"
        kind, _, budget = case["constraint"].partition(" ")
        yield f"{case['model']}{guard} holds on {held} {_LIMITS.get(kind, 'under the given attacks').format(budget)}."
    for finding in summary["masked_gradients"]:
        yield f"Gradients may be masked, so robustness may be overstated. {finding}."
    if failures := len({failure["object"] for failure in summary["failures"]}):
        yield f"{failures} of the objects could not be evaluated in full; they never count as robust."
    if gate := summary.get("gate"):
        state = "passed" if gate["passed"] else "failed" if gate["complete"] else "is incomplete"
        yield f"The gate {state}: robust accuracy is {gate['robust_accuracy']:.1%}, and must be {gate['required']:.1%}."


def paper_verdicts(summary: Record) -> Iterator[str]:
    if summary["quick"]:
        yield "This was a quick run, of a few shortened attacks. Its figures can't be compared with the paper's."
    first = next(iter(summary["clean_accuracy"]))
    for entry in summary["results"]:
        is_headline = [entry[key] for key in ("model", "target", "defense", "condition")] == [
            first,
            NONE,
            NONE,
            "uniform",
        ]
        if is_headline and (success := entry["success"])["objects"]:
            attack = (
                "the paper's attack (50% in the paper)" if entry["method"].startswith("knn") else "the surface attack"
            )
            rate = f"{success['rate']:.0%} of the time (objects: {success['objects']})"
            yield f"After uniform resampling, {attack} fools {first} {rate}."
