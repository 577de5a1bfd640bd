"""Cards merged into a table. Those that can't be compared go into separate ones."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from advshape.atomic import replacing
from advshape.cards.card import Card, checked, read_card
from advshape.errors import InputError
from advshape.report.tables import Table, as_csv, printable, with_interval

log = logging.getLogger(__name__)
_LONGEST_NAME, _HASH_DIGITS = 60, 8
_NOTE = (
    "Ordered by the mean of the robust accuracies. Brackets hold 95% intervals over objects. Robust accuracy is under "
    "standard, on simulated solids, when the surface may move so far on average, in radii. The median change that "
    "breaks an object is over those that are right when clean. Corruptions are simulated."
)


@dataclass(frozen=True, repr=False)
class Leaderboard:
    groups: list[list[Card]]
    """Each has the cards of one protocol and one data set, the most robust first."""

    @property
    def cards(self) -> list[Card]:
        return [card for group in self.groups for card in group]

    @property
    def is_complete(self) -> bool:
        """Whether every object was evaluated."""
        return not any(map(_not_evaluated, self.cards))

    @property
    def tables(self) -> list[Table]:
        return [_table(group) for group in self.groups]

    def as_markdown(self, level: int = 2) -> str:
        return "\n".join(table.as_markdown(level) for table in self.tables)

    def as_latex(self) -> str:
        return "\n".join(table.as_latex() for table in self.tables)

    def as_csv(self) -> str:
        """In plain numbers. Only lines with the same `table` can be compared."""
        return as_csv(
            [{"table": number, **_line(card)} for number, group in enumerate(self.groups, 1) for card in group]
        )

    def save(self, folder: str | PathLike[str]) -> None:
        """As leaderboard.md, .csv and .tex."""
        for suffix, text in (("md", self.as_markdown()), ("csv", self.as_csv()), ("tex", self.as_latex())):
            with replacing(Path(folder, f"leaderboard.{suffix}")) as draft:
                draft.write_text(text, "utf-8", newline="")

    def __repr__(self) -> str:
        return "\n\n".join(table.as_text() for table in self.tables)


def merged(sources: Iterable[Any]) -> Leaderboard:
    """Each source is a card, its file, a folder of those, or a benchmark's folder."""
    groups: dict[tuple[Any, ...], list[Card]] = {}
    for card in (card for source in sources for card in _cards_of(source)):
        protocol, distances = card["protocol"], tuple(_distances(card))
        key = protocol["version"], protocol["standard_version"], card["data"]["sha256"], distances
        if card not in groups.setdefault(key, []):
            groups[key].append(card)
    if not groups:
        raise InputError("name at least one card.")
    if len(groups) > 1:
        log.warning("the cards differ in their data or protocol, so they make %d separate tables.", len(groups))
    return Leaderboard([sorted(group, key=_robustness, reverse=True) for group in groups.values()])


def _cards_of(source: Any) -> Iterator[Card]:
    if not isinstance(source, str | PathLike):
        yield checked(source, "the given value")
    elif not Path(source).is_dir():
        yield read_card(Path(source))
    elif paths := sorted(Path(source, "cards").glob("[!.]*.json")) or sorted(Path(source).glob("[!.]*.json")):
        yield from map(read_card, paths)
    else:
        raise InputError(f"{source} has no cards.")


def _distances(card: Card) -> list[str]:
    return sorted(card["robust_accuracy"], key=float)


def _robustness(card: Card) -> tuple[float, float]:
    return sum(rate["rate"] or 0 for rate in card["robust_accuracy"].values()), card["clean_accuracy"]["rate"] or 0


def _rates(card: Card) -> dict[str, Mapping[str, Any]]:
    robust = {f"robust at {distance}": card["robust_accuracy"][distance] for distance in _distances(card)}
    return {"clean accuracy": card["clean_accuracy"], "corruption error": card["corruption_error"], **robust}


def _not_evaluated(card: Card) -> str:
    counts = {
        "clean": card["clean_accuracy"]["not_evaluated"],
        "corrupted": card["corruption_error"]["not_evaluated"],
        "attacked": max(rate["not_evaluated"] for rate in card["robust_accuracy"].values()),
    }
    return ", ".join(f"{count} {part}" for part, count in counts.items() if count)


def _table(cards: list[Card]) -> Table:
    data, protocol = cards[0]["data"], cards[0]["protocol"]
    title = (
        f"{_short(data['name'])} ({data['sha256'][:_HASH_DIGITS]}), "
        f"protocol {protocol['version']}, standard {protocol['standard_version']}"
    )
    header = ["model", "weights", "defence", *_rates(cards[0]), "median change"]
    rows = [
        [
            _short(card["model"]["name"]),
            card["model"]["sha256"][:_HASH_DIGITS],
            _short(card["defense"]["name"]),
            *map(with_interval, _rates(card).values()),
            _median(card["median_change"]),
        ]
        for card in cards
    ]
    if any(map(_not_evaluated, cards)):
        header.append("not evaluated")
        rows = [[*row, _not_evaluated(card)] for row, card in zip(rows, cards, strict=True)]
    return Table(title, header, rows, _NOTE)


def _median(change: Mapping[str, Any]) -> str:
    def size(value: float | None) -> str:
        return "over budget" if value is None else f"{value:.4f}"

    if not change["objects"]:
        return "no objects"
    interval = f" ({' to '.join(map(size, change['interval']))})" if change["interval"] else ""
    return f"{size(change['median'])}{interval} of {change['objects']}"


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."


def _line(card: Card) -> dict[str, Any]:
    line = {
        "protocol": card["protocol"]["version"],
        "standard_version": card["protocol"]["standard_version"],
        "data": printable(card["data"]["name"]),
        "data_sha256": card["data"]["sha256"],
        "model": printable(card["model"]["name"]),
        "model_sha256": card["model"]["sha256"],
        "defense": printable(card["defense"]["name"]),
    }
    median = {**card["median_change"], "rate": card["median_change"]["median"]}
    for title, figure in (_rates(card) | {"median change": median}).items():
        name = title.replace(" ", "_")
        low, high = figure["interval"] or (None, None)
        line |= {name: figure["rate"], f"{name}_low": low, f"{name}_high": high, f"{name}_objects": figure["objects"]}
    return line | {"not_evaluated": _not_evaluated(card)}
