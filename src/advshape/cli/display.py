"""How outcomes are worded on the terminal."""

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from advshape.errors import InputError

if TYPE_CHECKING:
    from advshape.runs.outputs import Evaluation

T = TypeVar("T")
_MOST_FAILURES = 20
_WIDEST = 110


def complain(problem: object) -> None:
    from advshape.progress import say
    from advshape.report.tables import printable

    say("\n".join(map(printable, f"advshape: {problem}".split("\n"))))


def show(*texts: str) -> None:
    """Print a result without tearing a progress bar. Users' names can't steer the terminal."""
    from tqdm import tqdm

    from advshape.report.tables import printable

    tqdm.write("\n".join(printable(line) for text in texts for line in text.split("\n")), file=sys.stdout)
    sys.stdout.flush()


def wrapped(sentences: str, indent: int = 2) -> list[str]:
    """In a log they stay on one line, to be searched."""
    from advshape.report.tables import printable

    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else sys.maxsize
    return textwrap.TextWrapper(
        width, " " * indent, " " * max(indent, 2), break_long_words=False, break_on_hyphens=False
    ).wrap(printable(sentences))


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

    summary = done.summary
    causes = list(dict.fromkeys(f"{failure['object']}: {failure['error']}" for failure in summary["failures"]))
    for cause in causes[:_MOST_FAILURES]:
        complain(printable(cause))
    if len(causes) > _MOST_FAILURES:
        complain(f"and {len(causes) - _MOST_FAILURES} more, which summary.json lists.")
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        show(*_summary_lines(done))
    is_any_done = (
        any(entry["not_evaluated"] < entry["objects"] for entry in summary["results"])
        if summary["attacks"]
        else any(entry["objects"] for entry in summary["clean"])
    )
    if not causes:
        return 0
    return 1 if is_any_done else 2


def _summary_lines(done: "Evaluation") -> Iterator[str]:
    """The answers come last, where a terminal leaves the reader, and the gates last of all."""
    from advshape.report.answers import answers

    for table in done.tables:
        if table.section not in ("classes", "details"):
            yield f"{table.as_text()}\n"
    for answer in sorted(answers(done.summary), key=lambda answer: answer.is_gate):
        yield answer.question
        for finding in answer.findings:
            yield from wrapped(finding.lead)
            yield from wrapped(finding.detail, 4)
        yield ""
    yield f"wrote {done.folder}; open its report.html for charts, tables and objects"


def exit_status(done: int, asked: int) -> int:
    return 0 if done == asked else 1 if done else 2
