"""What a run records of each object."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from advshape.catalogue import NONE
from advshape.judge.verdict import NOT_EVALUATED, Verdict, deciding

K = TypeVar("K", bound=Hashable)
R = TypeVar("R")


class CleanRow(NamedTuple):
    object: str
    label: str
    model: str
    answers: dict[str, str]
    """Behind each defence, and under "none"."""
    error: str | None = None
    traceback: str | None = None


class Setting(NamedTuple):
    """One attack, as a table names it."""

    model: str
    """The one that is judged."""
    attacked: str
    """The models that the attack worked on."""
    method: str
    target: str
    known: str
    """The defence that the attack knew, or "none"."""


@dataclass(frozen=True)
class Row:
    object: str
    label: str
    setting: Setting
    constraint: str
    budget: float | None
    own_condition: str
    key: str
    """Of its job."""
    target: str | None = None
    verdicts: dict[tuple[str, str], Verdict] = field(default_factory=dict)
    """For each defence and condition."""
    distortion: dict[str, float] = field(default_factory=dict)
    probabilities: dict[str, dict[str, float]] = field(default_factory=dict)
    printable: bool | None = None
    steps: int | None = None
    seconds: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """Such as the `stage` of a cascade that it came from."""
    points: int = 0
    """In the cloud that is exported; 0 if there is none."""
    error: str | None = None
    traceback: str | None = None
    """If the error was no mistake of the user's."""

    def verdict(self, defense: str = NONE, condition: str | None = None) -> Verdict:
        return self.verdicts.get((defense, condition or self.own_condition), NOT_EVALUATED)

    def deciding(self, defense: str = NONE) -> Verdict:
        """Over all conditions."""
        behind = {condition: verdict for (name, condition), verdict in self.verdicts.items() if name == defense}
        return deciding(behind, self.own_condition)


def grouped(rows: Iterable[R], key: Callable[[R], K]) -> dict[K, list[R]]:
    groups: dict[K, list[R]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def behind(rows: Sequence[Row], defense: str) -> list[Row]:
    """The rows of attacks that were to be judged behind the defence."""
    settings = {row.setting for row in rows if (defense, row.own_condition) in row.verdicts}
    return [row for row in rows if row.setting in settings]
