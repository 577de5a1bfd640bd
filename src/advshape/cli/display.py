"""How outcomes are worded on the terminal."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

from advshape.errors import InputError

if TYPE_CHECKING:
    from advshape.evaluation.verdict import Verdict

T = TypeVar("T")


def complain(problem: object) -> None:
    from advshape.progress import say

    say(f"advshape: {problem}")


def show(text: str) -> None:
    """Print a result without tearing a progress bar."""
    from tqdm import tqdm

    tqdm.write(text, file=sys.stdout)
    sys.stdout.flush()


def each_that_works(work: Callable[[str], T], inputs: Iterable[str]) -> list[T]:
    """One bad input is reported, and doesn't stop the others."""
    done = []
    for name in inputs:
        try:
            done.append(work(name))
        except InputError as error:
            complain(error)
    return done


def exit_status(done: int, asked: int) -> int:
    return 0 if done == asked else 1 if done else 2


def verdict_lines(verdicts: Mapping[str, "Verdict"]) -> list[str]:
    lines = []
    for condition, verdict in verdicts.items():
        rate = "" if verdict.success is None else f"{verdict.success:.0%}"
        draws = f"{verdict.draws} draw{'s' * (verdict.draws > 1)}"
        detail = (
            f"mostly {verdict.answer}; clean object {verdict.clean_accuracy:.0%} right; {draws}"
            if verdict.draws
            else ""
        )
        lines.append(f"  {condition:<12}{rate:>5}  {verdict.outcome.replace('_', ' '):<14}{detail}".rstrip())
    return lines
