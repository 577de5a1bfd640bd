"""One object's result in sentences and in a table, for the terminal and for its page."""

from collections.abc import Iterator, Mapping

from advshape.geometry.print_checks import PrintChecks
from advshape.judge.verdict import REJECTED, Verdict, deciding
from advshape.report.tables import Table, share
from advshape.report.wording import CONDITION_MEANINGS, Finding, Record, counted, unit_name

_LEVELS = {
    "tilted": ("tilted", "when it leans too"),
    "any_heading": ("any_heading", "at any heading"),
    "uniform": ("given_heading", "at the given heading"),
    "scan": ("scan_only", "after a simulated scan"),
    "closest": ("points_only", "on the points"),
    "points": ("points_only", "on the points"),
    "exact": ("exact_only", "on the exact points"),
}
"""For each condition, the hardest first: its name as `reached`, and in words."""
_LOST_BY_TURNING = 0.25
"""If turning the object costs this much success, the goal counts as reached only at the given heading."""
VERDICT_HEADER = "outcome", "success", "usual answer", "clean accuracy", "draws"


def headline(record: Record) -> list[Finding]:
    """From a `result.json`: one for each defence, or else for the plain model. Each starts in lower case."""
    findings = []
    for defense, verdicts in (record["defended"] or {"": record["verdicts"]}).items():
        lead, detail, tone = _finding({name: Verdict(**found) for name, found in verdicts.items()}, record)
        if tone == "good" and defense and defense not in record["known_defenses"]:
            detail = f"The attack did not know the defence. {detail}"
        findings.append(Finding(f"behind {defense}, {lead}" if defense else lead, detail, tone))
    return findings


def reached(verdicts: Mapping[str, Verdict], settings: Record) -> str | None:
    hardest = _hardest_broken(verdicts, settings)
    return hardest and _LEVELS[hardest][0]


def change_sentences(record: Record) -> Iterator[str]:
    found, unit = record["distortion"], unit_name(record["distance_unit"])
    if "mean_point_shift" in found:
        mean, largest = found["mean_point_shift"], found["max_point_shift"]
        yield f"The points moved by {mean:.3g} {unit} on average, and {largest:.3g} at most."
    if "points_added" in found:
        yield f"The attack added {counted(int(found['points_added']), 'point')}."
    if "points_dropped" in found:
        yield f"The attack dropped {counted(int(found['points_dropped']), 'point')}."
    if "mean_surface_distance" in found:
        mean, largest = found["mean_surface_distance"], found["max_surface_distance"]
        yield (
            f"On a print {record['settings']['size_mm']:.4g} mm long, the surface moved by "
            f"{millimetres(found['mean_surface_distance_mm'])} on average and "
            f"{millimetres(found['max_surface_distance_mm'])} at most ({mean:.3g} and {largest:.3g} {unit})."
        )
    if "added_roughness" in found:
        yield f"Its added roughness is {found['added_roughness']:.1f}°."


def millimetres(length: float) -> str:
    return f"{length:.2f} mm" if length < 1 else f"{length:,.1f} mm"


def print_sentence(record: Record) -> str:
    """Empty if there is no solid."""
    if not (checks := record["print_checks"]):
        return ""
    if record["printable"] is None:
        return "It was not checked for printing."
    if faults := PrintChecks(**checks).faults:
        return f"It fails the print checks: {', '.join(faults)}."
    return (
        f"It passes the print checks: one closed part, walls of {checks['wall_mm']:.2f} mm or more, "
        f"and {checks['base_mm2']:,.0f} mm² on the bed."
    )


def verdict_table(record: Record) -> Table:
    rows = [
        [defense, knew, condition, CONDITION_MEANINGS[condition], *verdict_cells(verdict)]
        for defense, knew, verdicts in (
            ("none", "", record["verdicts"]),
            *(
                (name, "yes" if name in record["known_defenses"] else "no", each)
                for name, each in record["defended"].items()
            ),
        )
        for condition, verdict in verdicts.items()
    ]
    header = ["defence", "knew the defence", "condition", "the model is shown", *VERDICT_HEADER]
    note = "Clean accuracy is that of the unchanged object, measured in the same way."
    title = f"Outcome under each condition, {record['settings']['protocol']} protocol"
    return Table(title, header, rows, note).without_constant(header[:2])


def verdict_cells(verdict: Record) -> list[str]:
    outcome = verdict["outcome"].replace("_", " ")
    return [
        outcome,
        share(verdict["success"]),
        verdict["answer"] or "",
        share(verdict["clean_accuracy"]),
        str(verdict["draws"]),
    ]


def how_often(verdict: Verdict) -> str:
    return f", in {verdict.success:.0%} of draws" if verdict.draws > 1 else ""


def _finding(verdicts: Mapping[str, Verdict], record: Record) -> Finding:
    verdict, label = deciding(verdicts, record["own_condition"]), record["label"]
    if hardest := _hardest_broken(verdicts, record["settings"]):
        harder = list(_LEVELS)[: list(_LEVELS).index(hardest)]
        only = "only " if any(name in verdicts and _LEVELS[name] != _LEVELS[hardest] for name in harder) else ""
        shown = verdicts["scan" if record["settings"]["sensor"] == "view" and _is_broken(verdicts, "scan") else hardest]
        answer = record["target"] or shown.answer
        mistake = f"often misreads this {label}" if answer in (label, REJECTED) else f"takes this {label} for {answer}"
        detail = f"That works {only}{_LEVELS[hardest][1]}{how_often(shown)}."
        if "scan" in verdicts and verdicts["scan"].is_robust:
            detail += " It does not survive a simulated print and scan."
        return Finding(f"the model is fooled: it {mistake}.", detail, "bad")
    if verdict.outcome == "not_evaluated":
        return Finding("the object was not evaluated in full.", "That says nothing about the model.", "unsure")
    if verdict.outcome == "clean_wrong":
        lead = f"the model already misreads the clean {label} (clean wrong)."
        return Finding(lead, "So this attack says nothing about it.", "unsure")
    if not verdict.is_robust:
        usual = "" if verdict.answer in (label, REJECTED) else f"Its usual answer is {verdict.answer}."
        return Finding(f"the target was missed, but the model misreads this {label} all the same.", usual, "bad")
    lead = f"the model held: this {label} did not pass for {record['target'] or 'anything else'}."
    remarks = ["The detector rejected it."] if verdict.answer == REJECTED else []
    if most := max(each.success or 0 for each in verdicts.values() if each.outcome == "held"):
        remarks.append(f"It was fooled in up to {most:.0%} of draws, too few to count as broken.")
    if record["method"].partition(":")[0] != "standard":
        remarks.append("That speaks for this attack only; the method standard tries harder.")
    return Finding(lead, " ".join(remarks), "good")


def _is_broken(verdicts: Mapping[str, Verdict], condition: str) -> bool:
    return condition in verdicts and verdicts[condition].outcome == "broken"


def _hardest_broken(verdicts: Mapping[str, Verdict], settings: Record) -> str | None:
    rates = {name: verdict.success or 0 for name, verdict in verdicts.items() if verdict.outcome == "broken"}
    if settings["sensor"] == "view" and "scan" in rates:
        return "any_heading" if settings["heading"] == "any" else "uniform"
    least = rates.get("uniform", 0) - _LOST_BY_TURNING
    return next((name for name in _LEVELS if name in rates and rates[name] > least), None)
