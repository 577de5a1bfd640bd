"""What a real scan of a printed result showed, and its report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

from advshape.atomic import check_not_inputs, replacing
from advshape.errors import InputError
from advshape.judge.identity import Print
from advshape.judge.verdict import Verdict
from advshape.report.verification import Drawing, verification_page

REPORT = "verification.html"


@dataclass(frozen=True)
class Verification:
    file: str | None
    matches: bool
    """Whether the scan shows this object. If not, nothing is evaluated."""
    shows: Print | None
    """Which print: "adversarial", "clean", or "either" if the part that was seen can't tell them apart."""
    mean_deviation_mm: float
    """From adversarial.stl."""
    p95_deviation_mm: float
    clean_deviation_mm: float
    """The mean, from clean.stl."""
    coverage: float
    """The share of the print's surface that the scan reached."""
    dropped: float
    """The share of the scan that was stray fragments."""
    table: float
    """The share of the scan that was a table, a turntable or a wall."""
    to_stl: list[list[float]]
    """4 × 4, from the scan's frame to the STL's. Of merged scans, from the first that matches."""
    verdicts: dict[str, Verdict]
    folder: Path = field(repr=False, compare=False)
    draw: Callable[[], Drawing] = field(repr=False, compare=False)
    parts: list["Verification"] = field(default_factory=list)
    """The scans that were merged, each with its own fit and no verdict."""

    @property
    def success(self) -> dict[str, float | None]:
        return {name: verdict.success for name, verdict in self.verdicts.items()}

    def to_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr} | {
            "verdicts": {name: asdict(verdict) for name, verdict in self.verdicts.items()},
            "parts": [part.to_json() for part in self.parts],
            "success": self.success,
        }

    def save(self, path: str | PathLike[str] | None = None) -> Path:
        """Write the report, one offline HTML file. By default it is verification.html in the result folder."""
        target = self.folder / REPORT if path is None else Path(path)
        check_report_path(target, self.folder, [each.file for each in (self, *self.parts)])
        write_report([self], target)
        return target


def check_report_path(path: Path, folder: Path, inputs: Iterable[object]) -> None:
    check_not_inputs([path], [*inputs, folder / "report.html"])
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path}: the report is a web page, so name a file that ends in .html.")


def write_report(verifications: Sequence[Verification], path: Path) -> None:
    name = verifications[0].folder.resolve().name
    text = verification_page(name, [(each.to_json(), each.draw()) for each in verifications])
    with replacing(path) as draft:
        draft.write_text(text, "utf-8", "replace")
