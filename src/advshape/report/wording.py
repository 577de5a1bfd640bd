"""A run's findings in plain words, for the terminal and for pages."""

from collections.abc import Iterator, Mapping
from typing import Any

from advshape.catalogue import NONE

Record = Mapping[str, Any]
CONDITION_MEANINGS = {
    "exact": "the very cloud",
    "points": "fresh subsets of its points",
    "closest": "its mesh's nearest points",
    "uniform": "fresh samples of its surface",
    "any_heading": "fresh samples at any heading",
    "tilted": "fresh samples as it leans",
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


def run_verdicts(summary: Record) -> Iterator[str]:
    for clean in summary["clean"]:
        if clean["defense"] == NONE:
            yield f"{clean['model']} gets {clean['correct']} of {clean['objects']} clean objects right."
    for case in summary["worst_case"]:
        robust = case["robust_accuracy"]
        aware = "knew" if case["knew_defense"] else "did not know"
        guard = "" if case["defense"] == NONE else f" behind {case['defense']}, which the attacks {aware},"
        limit = _LIMITS.get(case["constraint"], "under the given attacks").format(f"{case['budget'] or 0:.3g}")
        if robust["rate"] is None:
            yield f"{case['model']}{guard} could not be evaluated on any object {limit}."
        else:
            least = "at least " if case["not_evaluated"] else ""
            held = f"{least}{round(robust['rate'] * robust['objects'])} of {robust['objects']}"
            yield f"{case['model']}{guard} holds on {held} {limit}."
    for finding in summary["masked_gradients"]:
        yield f"Gradients may be masked, so robustness may be overstated. {finding}."
    if failures := len({failure["object"] for failure in summary["failures"]}):
        yield f"{failures} of the objects could not be evaluated in full; they never count as robust."
    if gate := summary.get("gate"):
        state = "passed" if gate["passed"] else "failed" if gate["complete"] else "is incomplete"
        found = "unknown" if gate["robust_accuracy"] is None else f"{gate['robust_accuracy']:.1%}"
        yield f"The gate {state}: robust accuracy is {found}, and must be {gate['required']:.1%}."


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
