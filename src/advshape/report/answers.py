"""What a run says, as questions and answers, for its page and for the terminal."""

from collections.abc import Iterator

from advshape.catalogue import NONE
from advshape.report import rankings
from advshape.report.wording import (
    Answer,
    Finding,
    Record,
    Tone,
    behind,
    change,
    counted,
    listed,
    threat,
    uncertain,
    unit_of,
)


def answers(summary: Record) -> list[Answer]:
    """Only the questions that the run can answer."""
    if "quick" in summary:
        return [Answer("What does the paper's experiment show?", list(_paper(summary)))]
    main = rankings.main_cases(summary)
    limits = list(_limits(summary))
    defenses = sorted(rankings.defenses(summary), key=lambda finding: finding.tone == "plain")
    found = [
        Answer("Did the gate pass?", list(_gate(summary)), is_gate=True),
        Answer("Is it as robust as the baseline?", list(_baseline(summary)), is_gate=True),
        Answer("How many objects hold under attack?", list(_worst_cases(summary)), shown=min(len(main), 4)),
        Answer("What limits these figures?", limits, shown=len(limits)),
        Answer("Which model is more robust?", list(rankings.models(summary))),
        Answer("Which attack is strongest?", list(rankings.attacks(summary))),
        Answer("Which defence helps, and at what cost?", defenses),
        Answer("How accurate is it with no attack?", list(_clean(summary))),
        Answer("Which classes are weakest?", list(rankings.classes(summary))),
        Answer("How does it cope with corruptions?", list(_corruptions(summary))),
    ]
    return [answer for answer in found if answer.findings]


def _gate(summary: Record) -> Iterator[Finding]:
    if not (gate := summary.get("gate")):
        return
    cases = [
        case for case in summary["worst_case"] if (case["model"], case["defense"]) == (gate["model"], gate["defense"])
    ]
    threats = listed(dict.fromkeys(threat(case, unit_of(summary, gate["model"])) for case in cases))
    found = "unknown" if gate["robust_accuracy"] is None else f"{gate['robust_accuracy']:.1%}"
    if gate["robust_accuracy"] is not None and any(case["not_evaluated"] for case in cases):
        found = f"at least {found}"
    lead = (
        f"The gate {_state(gate)}: the robust accuracy of {behind(gate['model'], gate['defense'])} is {found}, "
        f"and must be {gate['required']:.1%}."
    )
    detail = [f"The threat: {listed(dict.fromkeys(m for case in cases for m in case['methods']))}, with {threats}."]
    if sum((each["defense"] == NONE) == (gate["defense"] == NONE) for each in summary["clean"]) > 1:
        detail.append("Each model and defence must pass, and this one is the lowest.")
    if not gate["complete"]:
        detail.append("A gate can't pass while objects are left out or not evaluated.")
    elif gate.get("interval") and gate["interval"][0] < gate["required"] <= gate["interval"][1]:
        low, high = gate["interval"]
        detail.append(
            f"On {counted(gate['objects'], 'object')} the 95% interval is {low:.0%} to {high:.0%}, "
            "so other objects could give the other verdict."
        )
    yield Finding(lead, " ".join(detail), _tone(gate))


def _baseline(summary: Record) -> Iterator[Finding]:
    if not (baseline := summary.get("baseline")):
        return
    detail = [
        f"Under {each['method']}, {behind(each['model'], each['known'])} needs {each['ratio']:.2f} times the "
        f"baseline's change to break ({counted(each['objects'], 'object')}; "
        f"{'less beyond chance' if each['is_worse'] else 'no clear loss'})."
        for each in baseline["comparisons"]
    ]
    yield Finding(f"The comparison with {baseline['run']} {_state(baseline)}.", " ".join(detail), _tone(baseline))


def _state(gate: Record) -> str:
    if gate["passed"]:
        return "passed"
    return "failed" if gate["complete"] else "is incomplete"


def _tone(gate: Record) -> Tone:
    return "good" if gate["passed"] else "bad"


def _worst_cases(summary: Record) -> Iterator[Finding]:
    main, named = rankings.main_cases(summary), set()
    for case in (*main, *(case for case in summary["worst_case"] if case not in main)):
        robust, model = case["robust_accuracy"], behind(case["model"], case["defense"])
        unit = unit_of(summary, case["model"])
        against = rankings.against(case)
        # Only `standard` is credited with its whole budget, which is spelt out once.
        if case["is_standard"] and (limit := threat(case, unit)) not in named:
            against += f", with {limit}"
            named.add(limit)
        if robust["rate"] is None:
            yield Finding(f"{model} could not be evaluated on any object {against}.", tone="unsure")
            continue
        least = "at least " if case["not_evaluated"] else ""
        rest = {"broken": "broken", "clean_wrong": "clean wrong", "not_evaluated": "not evaluated"}
        others = listed(f"{case[key]} {name}" for key, name in rest.items() if case[key])
        detail = f"Robust accuracy {least}{uncertain(robust)}{others and f'; {others}'}."
        if case["is_standard"] and case["median_change"] is not None:
            median = change(case["median_change"], case["constraint"], unit)
            detail += f" The median change needed is {median}."
        yield Finding(f"{model} holds on {least}{case['held']} of {case['objects']} {against}.", detail)


def _limits(summary: Record) -> Iterator[Finding]:
    for finding in summary["masked_gradients"]:
        yield Finding("Gradients may be masked, so gradient attacks overstate robustness.", f"{finding}.", "unsure")
    if any(case["held"] and not case["is_standard"] for case in summary["worst_case"]):
        lead = "An object that holds against the attacks named here may still break under others."
        yield Finding(lead, "Only the method standard, knowing any defence, shows whether it is robust.", "unsure")
    if failures := len({failure["object"] for failure in summary["failures"]}):
        lead = f"{failures} of the objects could not be evaluated in full."
        yield Finding(
            lead, "Our failures never count as robustness, and comparisons leave those objects out.", "unsure"
        )
    if left_out := summary.get("left_out"):
        lead = f"The run left out {counted(sum(left_out.values()), 'object')}."
        yield Finding(lead, f"The model has no class for {listed(left_out)}.", "unsure")


def _clean(summary: Record) -> Iterator[Finding]:
    """A defence's clean accuracy stands beside its gain, if there are attacks to gain against."""
    for clean in summary["clean"]:
        if clean["objects"] and (clean["defense"] == NONE or not summary["attacks"]):
            model = behind(clean["model"], clean["defense"])
            lead = f"{model} gets {clean['correct']} of {clean['objects']} clean objects right."
            yield Finding(lead, f"Clean accuracy {uncertain(clean)}.")


def _corruptions(summary: Record) -> Iterator[Finding]:
    for model, error in summary.get("corruption_error", {}).items():
        if error is None:
            yield Finding(
                f"The corruption error of {model} is unknown.", "Some corruptions were not evaluated.", "unsure"
            )
            continue
        clean = summary["clean_accuracy"].get(model)
        beside = "" if clean is None else f", against {1 - clean:.1%} of the clean objects"
        detail = f"It misreads that share of the corrupted clouds{beside}."
        for entry in summary.get("corruptions", {}).get("results", []):
            if (entry["model"], entry["defense"]) == (model, NONE) and len(kinds := entry["by_kind"]) > 1 and error:
                worst = max(kinds, key=kinds.get)
                detail += f" On these objects the worst kind is {worst}, at {kinds[worst]:.1%}."
        yield Finding(f"{model} has a corruption error of {error:.1%}.", detail)


def _paper(summary: Record) -> Iterator[Finding]:
    if summary["quick"]:
        lead = "This was a quick run, of a few shortened attacks."
        yield Finding(lead, "Its figures can't be compared with the paper's.", "unsure")
    first = next(iter(summary["clean_accuracy"]))
    for entry in summary["results"]:
        about = [entry[key] for key in ("model", "target", "defense", "condition")]
        if about == [first, NONE, NONE, "uniform"] and (success := entry["success"])["objects"]:
            is_papers = entry["method"].startswith("knn")
            attack = "the paper's attack (50% in the paper)" if is_papers else "the surface attack"
            rate = f"{success['rate']:.0%} of the time ({counted(success['objects'], 'object')})"
            yield Finding(f"After uniform resampling, {attack} fools {first} {rate}.")
