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
    yield from map(_worst_case, summary["worst_case"])
    for finding in summary["masked_gradients"]:
        yield f"Gradients may be masked, so gradient attacks overstate robustness. {finding}."
    if failures := len({failure["object"] for failure in summary["failures"]}):
        yield f"{failures} of the objects could not be evaluated in full; they never count as robust."
    if gate := summary.get("gate"):
        found = "unknown" if gate["robust_accuracy"] is None else f"{gate['robust_accuracy']:.1%}"
        model = _behind(gate["model"], gate["defense"])
        yield f"The gate {_state(gate)}: the robust accuracy of {model} is {found}, and must be {gate['required']:.1%}."
    if baseline := summary.get("baseline"):
        for each in baseline["comparisons"]:
            chance = "less beyond chance" if each["is_worse"] else "no clear loss"
            change = f"{each['ratio']:.2f} times the baseline's change to break ({each['objects']} objects; {chance})"
            yield f"Under {each['method']}, {_behind(each['model'], each['known'])} needs {change}."
        yield f"The comparison with {baseline['run']} {_state(baseline)}."


def _worst_case(case: Record) -> str:
    """Only `standard` is credited with its whole budget. Other attacks speak just for themselves."""
    robust, model = case["robust_accuracy"], _behind(case["model"], case["defense"])
    if case["is_standard"]:
        threat = _LIMITS[case["constraint"]].format(f"{case['budget']:.3g}")
    else:
        threat = f"against {', '.join(case['methods'])}"
        if case["defense"] != NONE and not case["knew_defense"]:
            threat += ", which did not know the defence"
    if robust["rate"] is None:
        return f"{model} could not be evaluated on any object {threat}."
    held = round(robust["rate"] * robust["objects"])
    least = "at least " if case["not_evaluated"] else ""
    caution = " Only the method standard shows whether those are robust." if held and not case["is_standard"] else ""
    return f"{model} holds on {least}{held} of {robust['objects']} {threat}.{caution}"


def _behind(model: str, defense: str) -> str:
    return model if defense == NONE else f"{model} behind {defense}"


def _state(gate: Record) -> str:
    if gate["passed"]:
        return "passed"
    return "failed" if gate["complete"] else "is incomplete"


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
