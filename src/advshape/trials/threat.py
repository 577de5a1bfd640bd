"""Deciding an object's threat model, and the conditions that it is judged under."""

from advshape.catalogue import NONE
from advshape.errors import InputError
from advshape.geometry.scanner import Scanner
from advshape.sensing.conditions import Closest, Condition, Either, Exact, Points, Scan, Turned, Uniform
from advshape.sensing.threat import Threat
from advshape.sensing.tilted import Tilted
from advshape.trials.prepare import Subject
from advshape.trials.setup import Check, Defended, Setup

_LARGEST_SHIFT = 0.5


def own_condition(setup: Setup) -> str:
    """The one that the attack aims for."""
    if setup.traits.exact or setup.options.is_benchmark:
        return "exact"
    if not setup.traits.needs_solid:
        return "points"
    if setup.options.sensor == "view":
        return "scan"
    if setup.options.tilt:
        return "tilted"
    return "any_heading" if setup.any_heading else "uniform"


def conditions_for(subject: Subject, setup: Setup) -> dict[str, Condition]:
    return {
        "exact": Exact(first_only=not setup.traits.exact),
        "points": Points(),
        "closest": Closest(),
        "uniform": Uniform(),
        "any_heading": Turned(Uniform()),
        "tilted": _posed(Uniform(), setup),
        "scan": _posed(_scan(subject, setup), setup),
    }


def threat_for(subject: Subject, setup: Setup) -> Threat:
    condition: Condition
    if not setup.traits.needs_solid:
        condition = conditions_for(subject, setup)[own_condition(setup)]
    elif setup.options.sensor == "view":
        condition = _posed(_scan(subject, setup), setup)
    else:
        condition = _posed(Either(Uniform(), _scan(subject, setup)), setup)
    return Threat(setup.traits.constraint, _budget(subject, setup), condition, subject.printer)


def default_checks(subject: Subject, setup: Setup, judge: Defended) -> list[Check]:
    """The conditions that were asked for, or all that apply; behind a defence, those or just the attack's own."""
    own, asked = own_condition(setup), setup.options.asked_conditions
    # An object that is made for any heading has not held if it fools the model at its own.
    needed = [own, "uniform"] if own in ("any_heading", "tilted") else [own]
    conditions = conditions_for(subject, setup)
    applies = {
        "tilted": bool(setup.options.tilt),
        "closest": not setup.traits.needs_solid,
        "any_heading": setup.any_heading or judge.classifier.findings.any_heading,
    }
    possible = [
        name
        for name, condition in conditions.items()
        if applies.get(name, True) and (subject.clean.mesh or not condition.needs_solid)
    ]
    wanted = {NONE: asked or possible} | {defense.name: asked for defense in judge.defenses}
    return [Check(name, defense) for defense in wanted for name in conditions if name in (*needed, *wanted[defense])]


def _scan(subject: Subject, setup: Setup) -> Scan:
    return Scan(Scanner(subject.printer.mm, single_view=setup.options.sensor == "view"))


def _posed(condition: Condition, setup: Setup) -> Condition:
    condition = Turned(condition) if setup.any_heading else condition
    return Tilted(condition, setup.options.tilt) if setup.options.tilt else condition


def _budget(subject: Subject, setup: Setup) -> float:
    """In radii or in points."""
    constraint, points = setup.traits.constraint, len(subject.clean.cloud)
    given = setup.method.budget or setup.options.budget
    if given is None:
        return constraint.default(points)
    if not constraint.is_length:
        if given > 100 * points:
            raise InputError(f"{given:g} is too many points to be {constraint.name}.")
        return given
    budget = given / subject.radius
    if constraint.name in ("shift", "surface") and budget > _LARGEST_SHIFT:
        raise InputError(f"the budget is {budget:.2g} of the object's radius; the most is {_LARGEST_SHIFT}.")
    return budget
