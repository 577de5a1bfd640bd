"""A run's robust accuracy by defence, by class and by the size of the change, and the comparisons among its parts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from advshape.catalogue import NONE
from advshape.metrics.comparisons import by_class, paired, ranked
from advshape.metrics.rates import rate
from advshape.metrics.rows import CleanRow, Row, Setting, behind, grouped
from advshape.metrics.standings import MEASURES, Standing, Standings, clean_standings, counted, size, standings

_MOST_STEPS = 120
_ROUNDING = 1.001
Entry = dict[str, Any]


class Case(NamedTuple):
    """A model, behind a defence or none, against all the attacks of one threat."""

    model: str
    constraint: str
    budget: float | None
    defense: str


def cases(rows: Sequence[Row]) -> dict[Case, list[Row]]:
    by_threat = grouped(rows, lambda row: (row.setting.model, row.constraint, row.budget))
    return {
        Case(*key, defense): behind(group, defense)
        for key, group in by_threat.items()
        for defense in dict.fromkeys(name for row in group for name, _ in row.verdicts)
    }


def trials(rows: Sequence[Row]) -> dict[tuple[Setting, str], list[Row]]:
    """Each attack with each defence that it is a test of: the one that it knew or, if it knew none, all."""
    return {
        (setting, defense): group
        for setting, group in grouped(rows, lambda row: row.setting).items()
        for defense in dict.fromkeys(name for row in group for name, _ in row.verdicts)
        if setting.known in (NONE, defense) and behind(group, defense)
    }


def breakdowns(clean: Sequence[CleanRow], rows: Sequence[Row]) -> Entry:
    judged = {case: group for case, group in cases(rows).items() if group}
    by_case = {case: standings(group, case.defense) for case, group in judged.items()}
    by_model = grouped(clean, lambda row: row.model)
    return {
        "by_defense": [
            {**setting._asdict(), **_threat(group[0]), "defense": defense} | counted(standings(group, defense).values())
            for (setting, defense), group in trials(rows).items()
        ],
        "by_class": [{**case._asdict(), "classes": by_class(objects)} for case, objects in by_case.items()],
        "clean_by_class": {model: by_class(clean_standings(group, NONE)) for model, group in by_model.items()},
        "by_change": list(_by_change(rows)),
        "comparisons": {
            "models": list(_models(by_case)),
            "attacks": list(_attacks(rows)),
            "defenses": list(_defenses(judged, by_model)),
        },
    }


def _threat(row: Row) -> Entry:
    return {"constraint": row.constraint, "budget": row.budget}


def _by_change(rows: Sequence[Row]) -> Iterator[Entry]:
    """An object counts until the smallest change that any attack found for it, whatever that attack's budget."""
    for (model, constraint), group in grouped(rows, lambda row: (row.setting.model, row.constraint)).items():
        for defense in dict.fromkeys(name for row in group for name, _ in row.verdicts):
            judged = behind(group, defense)
            objects = standings(judged, defense).values()
            if constraint not in MEASURES or all(each.outcome == "not_evaluated" for each in objects):
                continue
            needed = np.array([each.change for each in objects])
            steps = np.unique([0, *needed[np.isfinite(needed)]])
            steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_STEPS).round().astype(int))]
            if is_fixed := _uses_whole_budgets(objects):
                steps = np.unique([0, *(row.budget for row in judged if row.budget)])
            rates = [rate(needed > step * _ROUNDING) for step in steps]
            yield {
                "model": model,
                "constraint": constraint,
                "defense": defense,
                "measure": MEASURES[constraint],
                "largest_tried": max(map(size, judged)),
                "is_at_budgets_only": is_fixed,
                "objects": len(needed),
                "change": steps.tolist(),
                "robust_accuracy": [each["rate"] for each in rates],
                "interval": [each["interval"] for each in rates],
            }


def _uses_whole_budgets(objects: Iterable[Standing]) -> bool:
    """Then no smaller change was tried, and a flat curve up to the budget would claim what nobody measured."""
    shares = [each.change / (each.row.budget or np.inf) for each in objects if each.row and each.outcome == "broken"]
    return bool(shares) and bool(np.quantile(shares, 0.1) > 0.98)


def _models(by_case: dict[Case, Standings]) -> Iterator[Entry]:
    for group in grouped(by_case, lambda case: case._replace(model="")).values():
        if len(group) > 1:
            about = {key: value for key, value in group[0]._asdict().items() if key != "model"}
            yield about | {"pairs": ranked({case.model: by_case[case] for case in group})}


def _attacks(rows: Sequence[Row]) -> Iterator[Entry]:
    """On each plain model. The pairs name the attacks by their place in the list, and leave out the clean wrong."""
    plain = [row for row in rows if row.setting.known == NONE]
    for model, group in grouped(plain, lambda row: row.setting.model).items():
        attacks = list(grouped(group, lambda row: row.setting).values())
        sides = {number: standings(each, NONE) for number, each in enumerate(attacks)}
        fair = {
            number: {name: each for name, each in objects.items() if each.outcome != "clean_wrong"}
            for number, objects in sides.items()
        }
        yield {
            "model": model,
            "attacks": [
                {**each[0].setting._asdict(), **_threat(each[0]), **counted(objects.values())}
                | {"on_target": sum(row.deciding().outcome == "broken" for row in each)}
                for each, objects in zip(attacks, sides.values(), strict=True)
            ],
            "pairs": ranked(fair, {number: each[0].constraint for number, each in enumerate(attacks)}),
        }


def _defenses(judged: dict[Case, list[Row]], clean: dict[str, list[CleanRow]]) -> Iterator[Entry]:
    """Side 0 has the defence, and side 1 is the plain model. Both meet the same adversarial objects."""
    defended = [case for case in judged if case.defense != NONE]
    for plain, group in grouped(defended, lambda case: case._replace(defense=NONE)).items():
        for case in group if plain in judged else ():
            sides = case.defense, NONE
            with_it, without = (standings(judged[case], name) for name in sides)
            gain = paired(with_it, without, tests=len(group))
            with_it, without = (clean_standings(clean.get(case.model, []), name) for name in sides)
            yield {**case._asdict(), **gain, "clean": paired(with_it, without)}
