"""A run's objects as data, which its page can search, filter and sort."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from advshape.catalogue import NONE
from advshape.judge.verdict import OUTCOMES, REJECTED
from advshape.metrics.breakdowns import Case, cases, trials
from advshape.metrics.rows import Row
from advshape.metrics.standings import Standing, size, standings
from advshape.report.headline import how_often, millimetres
from advshape.report.packing import Pack
from advshape.report.rankings import main_cases
from advshape.report.tables import printable
from advshape.report.views import Arrays, views_of
from advshape.report.wording import Record, attack_name, behind, capital, change, size_name, threat, unit_of


class _Listing(NamedTuple):
    model: str
    defense: str
    name: str
    rows: Sequence[Row]


def object_lists(
    summary: Record, rows: Sequence[Row], arrays_of: Callable[[Row], Arrays], pack: Pack, room: int
) -> dict[str, Any]:
    """An entry is an object's name, class, outcome, reading and details as places in `texts`, its change and its job.

    Pictures go into the pack until they and the lists fill `room` bytes: the first list's, then the top of each other.
    """
    texts: dict[str, int] = {}
    jobs: dict[str, int] = {}
    pictured: dict[int, Row] = {}
    lists: list[dict[str, Any]] = []
    for listing in _listings(summary, rows):
        entries = []
        for name, standing in sorted(standings(listing.rows, listing.defense).items(), key=_easiest_first):
            row = standing.row
            assert row
            reading = _reading(standing, row, listing.defense)
            detail = _detail(standing, row, unit_of(summary, listing.model))
            words = name, standing.label, standing.outcome.replace("_", " "), reading, detail
            needed = standing.change if standing.outcome == "broken" else size(row)
            job = jobs.setdefault(row.key, len(jobs)) if row.points else None
            if job is not None:
                pictured[job] = row
            entries.append([*(texts.setdefault(word, len(texts)) for word in words), float(f"{needed:.4g}"), job])
        model, name = printable(behind(listing.model, listing.defense)), printable(listing.name)
        lists.append({"model": model, "name": name, "entries": entries})
    found = {"texts": list(map(printable, texts)), "lists": lists}
    room -= len(json.dumps(found))
    pictures = {}
    first, *others = [[entry[-1] for entry in each["entries"]] for each in lists] or [[]]
    for job in dict.fromkeys(chain(first, *zip_longest(*others))):
        if job is not None and pack.length < room:
            views = views_of(arrays_of(pictured[job]))
            pictures[job] = [pack.add(views["clean"]), pack.add(views.get("points") or views["solid"])]
    return found | {"pictures": pictures, "has_dropped": any(dropped for _, _, dropped, _ in pack.sizes)}


def _easiest_first(item: tuple[str, Standing]) -> tuple[int, float]:
    return OUTCOMES.index(item[1].outcome), item[1].change


def _listings(summary: Record, rows: Sequence[Row]) -> Iterator[_Listing]:
    """Each threat's worst case, that of the first answer first; then each attack that shares its threat with others."""
    by_case = {case: group for case, group in cases(rows).items() if group}
    first = [Case(*(case[key] for key in Case._fields)) for case in main_cases(summary)[:1]]
    each_attack = [
        _Listing(
            setting.model,
            defense,
            attack_name(setting._asdict()) + (", knowing the defence" if setting.known != NONE else ""),
            group,
        )
        for (setting, defense), group in trials(rows).items()
    ]
    for case in sorted(by_case, key=lambda case: case not in first):
        alone = [each for each in each_attack if (each.defense, each.rows) == (case.defense, by_case[case])]
        if alone:
            each_attack.remove(alone[0])
            yield alone[0]
        else:
            name = f"all attacks with {threat(case._asdict(), unit_of(summary, case.model))}"
            yield _Listing(case.model, case.defense, name, by_case[case])
    yield from each_attack


def _reading(standing: Standing, row: Row, defense: str) -> str:
    verdict, label = row.deciding(defense), standing.label
    if standing.outcome == "not_evaluated":
        return f"{label}: {row.error or 'the plain model misreads it, so this attack had no work to do'}"
    if standing.outcome == "clean_wrong":
        return f"{label}, misread even before the attack"
    if standing.outcome == "held":
        return f"{label}, caught by the detector" if verdict.answer == REJECTED else f"{label}, still read rightly"
    if verdict.outcome == "held":
        return f"{label}, misread, though not as the target {row.target}"
    answer = row.target or verdict.answer
    return f"{label}, {'misread' if answer in (label, REJECTED) else f'read as {answer}'}{how_often(verdict)}"


def _detail(standing: Standing, row: Row, unit: str) -> str:
    attack, found = attack_name(row.setting._asdict()), row.distortion
    if not row.points:
        return attack
    moved = change(size(row), row.constraint, unit)
    if row.constraint == "surface" and "mean_surface_distance_mm" in found:
        mean, largest = (millimetres(found[f"{name}_surface_distance_mm"]) for name in ("mean", "max"))
        rough = f" Added roughness {found['added_roughness']:.1f}°." if "added_roughness" in found else ""
        return f"{attack}. Moved {mean} on average ({moved}), {largest} at most.{rough}"
    is_less = standing.outcome == "broken" and standing.change < size(row)
    enough = f"; {change(standing.change, row.constraint, unit)} is enough" if is_less else ""
    return f"{attack}. {capital(size_name(row.constraint))}: {moved.removesuffix(' points')}{enough}."
