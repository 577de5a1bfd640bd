"""A run's rows, reduced to the figures of `summary.json`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from advshape.catalogue import NONE
from advshape.judge.verdict import OUTCOMES, Verdict
from advshape.metrics.breakdowns import breakdowns, cases
from advshape.metrics.rates import clearly_above, rate
from advshape.metrics.rows import CleanRow, Row, Setting, grouped
from advshape.metrics.standings import counted, standings

_MASKING_LEAD = 0.05
Entry = dict[str, Any]


def summarise(clean: Sequence[CleanRow], rows: Sequence[Row]) -> dict[str, Any]:
    by_setting = grouped(rows, lambda row: row.setting)
    accuracies = list(_clean_accuracies(clean))
    return {
        "clean_accuracy": {entry["model"]: entry["rate"] for entry in accuracies if entry["defense"] == NONE},
        "clean": accuracies,
        "attacks": [_attack(setting, group) for setting, group in by_setting.items()],
        "results": [entry for setting, group in by_setting.items() for entry in _results(setting, group)],
        "worst_case": list(_worst_cases(rows)),
        "masked_gradients": [*_masking(by_setting), *_masking_within_standard(by_setting)],
        "curves": [_curve(setting, group) for setting, group in by_setting.items() if group[0].constraint == "surface"],
        **breakdowns(clean, rows),
    }


def tally(verdicts: Sequence[Verdict]) -> Entry:
    """Success leaves out the clean wrong; robust accuracy is over all objects, also those not evaluated."""
    counts = Counter[str](verdict.outcome for verdict in verdicts)
    return {
        "objects": len(verdicts),
        **{outcome: counts[outcome] for outcome in OUTCOMES},
        "success": rate(v.success or 0 for v in verdicts if v.outcome in ("broken", "held")),
        "robust_accuracy": _robust_accuracy(verdicts),
        "clean_accuracy": rate(v.clean_accuracy for v in verdicts if v.clean_accuracy is not None),
    }


def robust_to_all(rows: Sequence[Row], defense: str) -> Entry:
    """An object counts only if it holds against every attack that was judged behind the defence."""
    return counted(standings(rows, defense).values())


def _robust_accuracy(verdicts: Sequence[Verdict]) -> Entry:
    """It is unknown, and not zero, if the attack failed on every object."""
    if all(verdict.outcome == "not_evaluated" for verdict in verdicts):
        return rate([])
    return rate(verdict.is_robust for verdict in verdicts)


def _clean_accuracies(clean: Sequence[CleanRow]) -> Iterator[Entry]:
    for model, group in grouped(clean, lambda row: row.model).items():
        for defense in dict.fromkeys([NONE, *(name for row in group for name in row.answers)]):
            right = [row.answers[defense] == row.label for row in group if defense in row.answers]
            yield {
                "model": model,
                "defense": defense,
                "correct": sum(right),
                **rate(right),
                "not_evaluated": len(group) - len(right),
            }


def _attack(setting: Setting, rows: list[Row]) -> Entry:
    """Distortion is over the objects that the model got right when they were clean."""
    right = [row for row in rows if row.verdict().outcome in ("broken", "held")]
    values = grouped((item for row in right for item in row.distortion.items()), lambda item: item[0])
    reduced = {name: [value for _, value in items] for name, items in values.items()}
    printable, seconds = (
        [value for row in rows if (value := getattr(row, name)) is not None] for name in ("printable", "seconds")
    )
    return {
        **setting._asdict(),
        "constraint": rows[0].constraint,
        "budget": rows[0].budget,
        "distortion": {
            name: {
                "mean": float(np.mean(found)),
                "median": float(np.median(found)),
                "max": max(found),
                "objects": len(found),
            }
            for name, found in reduced.items()
        },
        "printable": rate(printable),
        "broken_by_stage": Counter(_stages(rows)),
        "mean_seconds": float(np.mean(seconds)) if seconds else None,
    }


def _results(setting: Setting, rows: list[Row]) -> Iterator[Entry]:
    for defense, condition in dict.fromkeys(check for row in rows for check in row.verdicts):
        about = {"defense": defense, "knew_defense": setting.known == defense if defense != NONE else None}
        own = {"condition": condition, "is_own_condition": condition == rows[0].own_condition}
        yield {**setting._asdict(), **about, **own, **tally([row.verdict(defense, condition) for row in rows])}


def _worst_cases(rows: Sequence[Row]) -> Iterator[Entry]:
    for case, judged in cases(rows).items():
        settings = {row.setting for row in judged}
        yield {
            **case._asdict(),
            "attacks": len(settings),
            "methods": list(dict.fromkeys(row.setting.method for row in judged)),
            "is_standard": any(_is_standard(setting, case.defense) for setting in settings),
            "knew_defense": any(s.known == case.defense for s in settings) if case.defense != NONE else None,
            **robust_to_all(judged, case.defense),
        }


def _masking(by_setting: dict[Setting, list[Row]]) -> Iterator[str]:
    """An attack that sees the model and its defence should do at least as well as any that knows less."""
    for rows, rivals in permutations(by_setting.values(), 2):
        setting = rows[0].setting
        if weaker := _knows_less(rivals[0], rows[0]):
            theirs = {row.object: row.verdict(setting.known).success for row in rivals}
            pairs = ((row.verdict(setting.known).success, theirs.get(row.object)) for row in rows)
            leads = [rival - own for own, rival in pairs if own is not None and rival is not None]
            if clearly_above(leads, _MASKING_LEAD):
                place = setting.model + ("" if setting.known == NONE else f" behind {setting.known}")
                lead = f"{100 * np.mean(leads):.0f} points on {len(leads)} objects"
                yield f"{place}: {weaker} beats {setting.method} by {lead}"


def _knows_less(rival: Row, row: Row) -> str | None:
    """The rival's name, if it is a fair comparison for the row's white-box attack."""
    own, other = row.setting, rival.setting
    if own.attacked != own.model or _is_blind(own) or other.known != NONE:
        return None
    if (other.model, other.target, rival.constraint, rival.budget) != (
        own.model,
        own.target,
        row.constraint,
        row.budget,
    ):
        return None
    if other.method != own.method and not _is_blind(other):
        return None
    if other.attacked != own.model:
        return f"transfer from {other.attacked}"
    return other.method if _is_blind(other) else "the unaware attack"


def _masking_within_standard(by_setting: dict[Setting, list[Row]]) -> Iterator[str]:
    for setting, rows in by_setting.items():
        stages = _stages(rows)
        blind = sum(stage in ("transfer", "queries") for stage in stages)
        if _is_standard(setting, setting.known) and blind > max(1, len(stages) / 4):
            place = setting.model + ("" if setting.known == NONE else f" behind {setting.known}")
            yield f"{place}: {blind} of {len(stages)} broken objects broke only under attacks that need no gradient"


def _stages(rows: Sequence[Row]) -> list[str]:
    broken = (row for row in rows if row.deciding(row.setting.known).outcome == "broken")
    return [row.details["stage"] for row in broken if "stage" in row.details]


def _is_standard(setting: Setting, defense: str) -> bool:
    """Whether it is `standard` at full strength: untargeted, on the model itself, and knowing the defence."""
    is_direct = (setting.attacked, setting.target, setting.known) == (setting.model, NONE, defense)
    return is_direct and setting.method.partition(":")[0] == "standard"


def _is_blind(setting: Setting) -> bool:
    return setting.method.partition(":")[0] in ("noise", "simba", "transfer", "query")


def _curve(setting: Setting, rows: list[Row]) -> Entry:
    """Robust accuracy when changes of up to each mean surface distance are allowed. It falls in steps."""
    verdicts = [(row.deciding(setting.known), row.distortion.get("mean_surface_distance", 0.0)) for row in rows]
    right = [(verdict, distance) for verdict, distance in verdicts if verdict.outcome in ("broken", "held")]
    distances = [0.0, *sorted(distance for verdict, distance in right if not verdict.is_robust)]
    accuracies = [(len(right) - lost) / len(rows) for lost in range(len(distances))]
    return {**setting._asdict(), "mean_surface_distance": distances, "robust_accuracy": accuracies}
