"""Sentences that compare models, attacks, defences and classes. Each says whether chance could explain it."""

from collections.abc import Iterator, Sequence
from typing import Any

from advshape.catalogue import NONE
from advshape.metrics.rows import grouped
from advshape.report.wording import (
    Finding,
    Record,
    Tone,
    attack_name,
    behind,
    chance,
    change,
    counted,
    listed,
    unit_of,
)

_CASE = "model", "constraint", "budget", "defense"
_CLASSES_NAMED = 3


def against(case: Record) -> str:
    unaware = ", which did not know the defence" if case["knew_defense"] is False else ""
    return f"against {listed(case['methods'])}{unaware}"


def main_cases(summary: Record) -> list[Record]:
    """For each model and threat, the plain model, unless `standard` ran only behind a defence."""
    groups = grouped(summary["worst_case"], lambda case: (case["model"], case["constraint"], case["budget"]))
    firsts = [max(group, key=lambda case: case["is_standard"]) for group in groups.values()]
    return sorted(firsts, key=lambda case: not case["is_standard"])


def matching(entries: Sequence[Record], about: Record, **changed: Any) -> Record | None:
    """The entry for the same model, threat and defence, as far as the entries name those."""
    wanted = {**about, **changed}
    return next((each for each in entries if all(each[key] == wanted[key] for key in _CASE if key in each)), None)


def models(summary: Record) -> Iterator[Finding]:
    for case in (group[0] for group in grouped(main_cases(summary), lambda c: (c["constraint"], c["budget"])).values()):
        if not (found := matching(summary["comparisons"]["models"], case)):
            continue
        pairs = found["pairs"]
        where = against(case)
        where = where if case["defense"] == NONE else f"behind {case['defense']}, {where}"
        leaders, pair = _unbeaten(pairs, holds=True)
        if len(leaders) > 1:
            verb = "can't be told apart" if pair["objects"] else "can't be compared"
            lead = f"{listed(leaders)} {verb} {where}."
        else:
            (best,) = leaders
            quality = "is more robust than" if case["is_standard"] else "holds up better than"
            quality = "needs a larger change than" if pair["by"] == "change" else quality
            others = [name for name in _names(pairs) if name != best]
            lead = f"{best} {quality} {listed(others)} {where}."
        detail = _evidence(pair, *pair["names"])
        if len(leaders) > 1 and (rest := [name for name in _names(pairs) if name not in leaders]):
            detail += f" Behind one of them beyond chance: {listed(rest)}."
        if len(leaders) == 1 and _may_be_masked(summary, leaders[0], case["defense"]):
            yield Finding(lead, f"{detail} But its gradients may be masked.", "unsure")
        else:
            yield Finding(lead, detail)


def attacks(summary: Record) -> Iterator[Finding]:
    for found in summary["comparisons"]["attacks"]:
        model, entries = found["model"], found["attacks"]
        ran = [number for number, each in enumerate(entries) if each["broken"] + each["held"]]
        pairs = [pair for pair in found["pairs"] if set(pair["names"]) <= set(ran)]
        order = sorted((entries[number] for number in ran), key=lambda e: e["held"] / (e["broken"] + e["held"]))
        scores = f"Of the objects that the model reads rightly when clean, {listed(map(_score, order), 6)}."
        if not pairs:
            if order and order[0]["target"] != NONE:
                yield Finding(f"Only {attack_name(order[0])} ran on {model}.", scores)
            continue
        leaders, pair = _unbeaten(pairs, holds=False)
        names = [attack_name(entries[number]) for number in leaders]
        if len(leaders) > 1:
            lead = f"No attack is clearly the strongest on {model}: {listed(names)} can't be told apart."
        else:
            lead = f"{names[0]} is the strongest attack on {model}."
            edge = "needs a smaller change" if pair["by"] == "change" else "breaks more objects"
            others = "each of the others" if len(ran) > 2 else "the other"
            scores += f" {names[0]} {edge} than {others}, beyond chance ({chance(pair['p'])})."
        if len({(each["constraint"], each["budget"]) for each in order}) > 1:
            scores += " Their budgets differ."
        yield Finding(lead, scores)


def defenses(summary: Record) -> Iterator[Finding]:
    for pair in summary["comparisons"]["defenses"]:
        case, plain = (matching(summary["worst_case"], pair, defense=name) for name in (pair["defense"], NONE))
        assert case and plain
        model, defense, where = pair["model"], pair["defense"], against(case)
        detail = _evidence(pair, "the defended model", "the plain one")
        tone: Tone = "plain"
        if not pair["objects"]:
            lead = f"{defense} could not be judged on {model} {where}."
        elif pair["ahead"] == 0 and not case["knew_defense"]:
            lead = f"{defense} helps {model} {where}. An attacker who knows it was not tried."
            tone = "unsure"
        elif pair["ahead"] == 0 and _may_be_masked(summary, model, defense):
            lead = f"{defense} seems to help {model} {where}, but may only mask its gradients."
            tone = "unsure"
        elif pair["ahead"] == 0:
            gain = "helps {}" if pair["by"] == "held" else "raises the change that {} needs"
            lead = f"{defense} {gain.format(model)} {where}."
            tone = "good" if case["is_standard"] else "unsure"
            detail += "" if case["is_standard"] else " A stronger attack may undo that."
        elif pair["ahead"] == 1 and case["is_standard"] == plain["is_standard"]:
            lead = f"{defense} makes {model} less robust {where}."
            tone = "bad"
        else:
            lead = f"{defense} gives {model} no clear gain {where}."
        if case["is_standard"] != plain["is_standard"]:
            detail += " Only one of them met standard at full strength."
        yield Finding(lead, f"{detail} {_cost(pair['clean'])}".strip(), tone)


def classes(summary: Record) -> Iterator[Finding]:
    for case in main_cases(summary):
        if found := matching(summary["by_class"], case):
            unit = unit_of(summary, case["model"])
            place = f"{behind(case['model'], case['defense'])} {against(case)}"
            yield from _weakest(found["classes"], place, case["constraint"] if case["is_standard"] else None, unit)
    if not summary["attacks"]:
        for model, entries in summary["clean_by_class"].items():
            yield from _weakest(entries, f"{model} with no attack", None, "")


def _weakest(entries: Sequence[Record], place: str, constraint: str | None, unit: str) -> Iterator[Finding]:
    """With a constraint, the change that each class needs is given too."""
    entries = [each for each in entries if each["not_evaluated"] < each["objects"]]
    if len(entries) < 2:
        return

    def figures(each: Record) -> str:
        found = f"{each['held']} of {each['objects'] - each['not_evaluated']}"
        if each["clean_wrong"] and unit:
            found += f", {each['clean_wrong']} clean wrong"
        if constraint and each["median_change"] is not None:
            found += f", median change {change(each['median_change'], constraint, unit)}"
        return f"{each['label']} ({found})"

    verb = "hold" if unit else "are right"
    if weaker := [each for each in entries if each["is_clearly_weaker"]]:
        lead = f"{listed(each['label'] for each in weaker)} {'is' if len(weaker) == 1 else 'are'} weakest for {place}."
        yield Finding(
            lead, f"Objects that {verb}: {listed(map(figures, weaker))}. That is below the rest beyond chance."
        )
        return
    lead = f"No class is clearly weaker than the rest for {place}."
    if (
        len(
            {
                (each["robust_accuracy"]["rate"], each["clean_wrong"], constraint and each["median_change"])
                for each in entries
            }
        )
        == 1
    ):
        yield Finding(lead, "All have the same figures.")
        return
    lowest = entries[: min(_CLASSES_NAMED, len(entries) - 1)]
    detail = f"Lowest here, by objects that {verb}: {listed(map(figures, lowest))}. That order may be chance."
    if (none := sum(not each["held"] for each in entries)) > len(lowest):
        detail += f" In {none} of the {len(entries)} classes, no objects {verb}."
    yield Finding(lead, detail)


def _names(pairs: Sequence[Record]) -> list[Any]:
    return list(dict.fromkeys(name for pair in pairs for name in pair["names"]))


def _unbeaten(pairs: Sequence[Record], holds: bool) -> tuple[list[Any], Record]:
    """The one side that beats every other or else those that tie for the lead, and the pair that shows it least well.

    A model beats another if its objects hold better, and an attack if they hold worse.
    """
    names = _names(pairs)
    winners = [
        None if each["ahead"] is None else each["names"][each["ahead"] if holds else 1 - each["ahead"]]
        for each in pairs
    ]
    best = max(names, key=winners.count)
    own = [(pair, winner) for pair, winner in zip(pairs, winners, strict=True) if best in pair["names"]]
    open_ = [pair for pair, winner in own if winner != best]
    if not open_:
        return [best], max((pair for pair, _ in own), key=lambda pair: pair["p"])
    return _names(open_), min(open_, key=lambda pair: pair["p"])


def _evidence(pair: Record, first: str, second: str) -> str:
    if not pair["objects"]:
        return "No object was evaluated in full on both sides."
    held = pair["held"]
    found = f"On the same {counted(pair['objects'], 'object')}, {first} holds on {held[0]} and {second} on {held[1]}"
    if pair["by"] == "change":
        larger = pair["larger_change"]
        found += f"; the first needs a larger change on {larger[0]}, and the second on {larger[1]}"
    if pair["ahead"] is not None:
        return f"{found}. That is beyond chance ({chance(pair['p'])})."
    if pair["p"] == 1 and held[0] == held[1]:
        return f"{found}."
    return f"{found}. The difference may be chance ({chance(pair['p'])})."


def _cost(clean: Record) -> str:
    if not clean["objects"]:
        return ""
    defended, plain = clean["held"]
    figures = f"{defended} of {clean['objects']} right with it, {plain} without"
    if defended >= plain:
        return f"It costs no clean accuracy on these objects ({figures})."
    doubt = "; that may be chance" if clean["ahead"] is None else ""
    return f"It costs {100 * (plain - defended) / clean['objects']:.1f} points of clean accuracy ({figures}{doubt})."


def _score(attack: Record) -> str:
    hits = "" if attack["target"] == NONE else f" ({attack['on_target']} on target)"
    return f"{attack_name(attack)} breaks {attack['broken']} of {attack['broken'] + attack['held']}{hits}"


def _may_be_masked(summary: Record, model: str, defense: str) -> bool:
    return any(finding.startswith(f"{behind(model, defense)}: ") for finding in summary["masked_gradients"])
