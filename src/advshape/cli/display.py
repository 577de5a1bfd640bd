"""How outcomes are worded on the terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

from advshape.errors import InputError

if TYPE_CHECKING:
    from advshape.judge.verdict import Verdict
    from advshape.runs.outputs import Evaluation

T = TypeVar("T")
_MOST_FAILURES = 20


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


def show_evaluation(done: "Evaluation", as_json: bool) -> int:
    """Returns the exit status."""
    from advshape.report.tables import printable
    from advshape.report.wording import paper_verdicts, run_verdicts

    summary = done.summary
    causes = list(dict.fromkeys(f"{failure['object']}: {failure['error']}" for failure in summary["failures"]))
    for cause in causes[:_MOST_FAILURES]:
        complain(printable(cause))
    if len(causes) > _MOST_FAILURES:
        complain(f"and {len(causes) - _MOST_FAILURES} more, which summary.json lists.")
    verdicts = map(printable, (paper_verdicts if "quick" in summary else run_verdicts)(summary))
    print(json.dumps(summary, indent=2) if as_json else "\n".join([f"{done}\n", *verdicts, f"wrote {done.folder}"]))
    is_any_done = (
        any(entry["not_evaluated"] < entry["objects"] for entry in summary["results"])
        if summary["attacks"]
        else any(entry["objects"] for entry in summary["clean"])
    )
    if not causes:
        return 0
    return 1 if is_any_done else 2


def exit_status(done: int, asked: int) -> int:
    return 0 if done == asked else 1 if done else 2


def verdict_lines(verdicts: Mapping[str, "Verdict"]) -> list[str]:
    lines = []
    for condition, verdict in verdicts.items():
        rate = "" if verdict.success is None else f"{verdict.success:.0%}"
        draws = "1 draw" if verdict.draws == 1 else f"{verdict.draws} draws"
        detail = (
            f"mostly {verdict.answer}; clean object {verdict.clean_accuracy:.0%} right; {draws}"
            if verdict.draws
            else ""
        )
        lines.append(f"  {condition:<12}{rate:>5}  {verdict.outcome.replace('_', ' '):<14}{detail}".rstrip())
    return lines
