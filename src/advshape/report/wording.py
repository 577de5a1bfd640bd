"""The words that pages, tables and the terminal share."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from advshape.catalogue import NONE

Record = Mapping[str, Any]
Tone = Literal["good", "bad", "unsure", "plain"]
"""For the model's owner."""
CONDITION_MEANINGS = {
    "exact": "the exact points",
    "points": "subsets of its points",
    "closest": "its mesh's nearest points",
    "uniform": "its surface, sampled afresh",
    "any_heading": "its surface, at any heading",
    "tilted": "its surface, as it leans",
    "scan": "a simulated print and scan",
}
_THREATS = {
    "surface": "the surface moved by up to {}",
    "shift": "each point moved by up to {}",
    "l2": "the points moved by up to {} in L2 norm",
    "coordinate": "each coordinate changed by up to {}",
    "nearest": "given clouds that differ by up to {}",
    "added": "up to {} points added",
    "dropped": "up to {} points dropped",
}
_SIZES = {
    "surface": "mean distance from the clean surface",
    "shift": "largest shift of a point",
    "l2": "L2 norm of all shifts",
    "coordinate": "largest change of a coordinate",
    "nearest": "mean distance to the clean points",
    "added": "points added",
    "dropped": "points dropped",
}
_COUNTED = "added", "dropped"


class Finding(NamedTuple):
    lead: str
    """A sentence that answers the question."""
    detail: str = ""
    tone: Tone = "plain"

    def __str__(self) -> str:
        return f"{self.lead} {self.detail}".strip()


class Answer(NamedTuple):
    question: str
    findings: list[Finding]
    is_gate: bool = False
    shown: int = 4
    """A page folds the other findings away."""


def unit_of(summary: Record, model: str) -> str:
    return unit_name(summary.get("distance_units", {}).get(model, "radius"))


def unit_name(unit: str) -> str:
    return "radii" if unit == "radius" else unit


def threat(entry: Record, unit: str = "radii") -> str:
    """Of anything with a `constraint` and a `budget`. At true size, a budget may be in either unit."""
    constraint, budget = entry["constraint"], entry["budget"]
    if budget is None or constraint not in _THREATS:
        return "changes as given"
    if constraint in _COUNTED:
        return _THREATS[constraint].format(f"{budget:.0f}")
    return _THREATS[constraint].format(f"{budget:.3g}" + (" radii" if unit == "radii" and constraint != "l2" else ""))


def size_name(constraint: str) -> str:
    return _SIZES.get(constraint, "change")


def size_unit(constraint: str, unit: str) -> str:
    return "points" if constraint in _COUNTED else unit


def change(value: float, constraint: str, unit: str) -> str:
    return f"{value:.0f} points" if constraint in _COUNTED else f"{value:.3g} {unit}"


def behind(model: str, defense: str) -> str:
    return model if defense == NONE else f"{model} behind {defense}"


def attack_name(entry: Record) -> str:
    target = {
        NONE: "",
        "likely": " to the likeliest class",
        "random": " to a random class",
        "file": " (any targets as given)",
    }
    source = "" if entry["attacked"] == entry["model"] else f" made on {entry['attacked']}"
    return entry["method"] + target.get(entry["target"], f" to {entry['target']}") + source


def caption(record: Record, view: str) -> str:
    """For the picture of the "clean" object, or of the adversarial "points" or "solid"."""
    if view == "clean":
        return f"clean {record['label']}"
    is_own = view == "points" or record["constraint"] == "surface"
    answer = record["verdicts"].get(record["own_condition"] if is_own else "uniform", {}).get("answer")
    undefended = " with no defence" if record["defended"] else ""
    return f"adversarial {view}" + (f", read as {answer}{undefended}" if answer else "")


def listed(names: Iterable[str], most: int = 4) -> str:
    names = list(names)
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most} others"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def uncertain(rate: Record) -> str:
    low, high = rate["interval"]
    return f"{rate['rate']:.1%} (95% interval {low:.0%} to {high:.0%})"


def chance(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def capital(sentence: str) -> str:
    """Only for sentences that start with a word of ours."""
    return sentence[:1].upper() + sentence[1:]
