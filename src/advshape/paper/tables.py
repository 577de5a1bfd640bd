"""The paper's Tables 1 to 8, with its figures beside ours and the surface attack beside both."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from advshape.catalogue import NONE
from advshape.metrics.rates import rate
from advshape.metrics.rows import CleanRow, Row
from advshape.metrics.summary import tally
from advshape.paper import figures as paper
from advshape.report.tables import Table, with_interval

_TARGET_NAMES = dict(zip(paper.TARGETS, ("untargeted", "likely", "random"), strict=True))
_CELLS = "Cells are ours / the paper's, in percent."
_UNAWARE = "The surface attack is resampled uniformly. Neither attack knew the defence."


class PaperTables:
    """The defences are those in front of the first model."""

    def __init__(self, clean: Mapping[str, Sequence[CleanRow]], rows: Sequence[Row]) -> None:
        """`clean` has the rows of each split."""
        self._clean, self._rows = clean, rows
        self._models = list(dict.fromkeys(row.setting.model for row in rows))

    def all(self) -> list[Table]:
        tables = [
            self._accuracy(),
            self._success("Table 2. Success on the points", "points"),
            self._success("Table 3. Success on the mesh's closest points", "closest"),
            self._success("Table 4. Success after uniform resampling", "uniform"),
            self._voting(),
            self._outlier_removal(),
            self._detector(),
            self._scans(),
        ]
        return [table._replace(title=f"{table.title}, physical protocol") for table in tables]

    def _of(self, method: str, target: str | None = None, model: str | None = None) -> list[Row]:
        chosen = (
            row
            for row in self._rows
            if row.setting.method.startswith(method) and row.setting.model == (model or self._models[0])
        )
        return [row for row in chosen if target in (None, row.setting.target)]

    def _targets(self) -> Iterator[tuple[int, str, list[Row], list[Row]]]:
        for number, target in enumerate(paper.TARGETS):
            yield number, _TARGET_NAMES[target], self._of("knn", target), self._of("surface", target)

    def _accuracy(self) -> Table:
        rows = []
        for split, clean in self._clean.items():
            for model in self._models:
                ours = rate(row.answers[NONE] == row.label for row in clean if row.model == model and not row.error)
                rows.append([model, split, with_interval(ours), str(paper.ACCURACY.get(model, {}).get(split, ""))])
        return Table("Table 1. Clean accuracy", ["model", "split", "ours", "paper, on all of ModelNet40"], rows)

    def _success(self, title: str, condition: str) -> Table:
        rows, labels = [], sorted({row.label for row in self._rows})
        for model in self._models:
            for number, target in enumerate(paper.TARGETS):
                ours, theirs = self._of("knn", target, model), paper.SUCCESS.get((condition, model), [[]] * 3)[number]
                by_class = dict(zip(paper.CLASSES, theirs, strict=False))
                cells = [
                    _pair(_tally([r for r in ours if r.label == c], condition)["success"], by_class.get(c))
                    for c in labels
                ]
                surface = _tally(self._of("surface", target, model), "points" if condition == "closest" else condition)
                means = (
                    _interval(_tally(ours, condition)["success"]),
                    f"{np.mean(theirs):.1f}" if theirs else "",
                    _interval(surface["success"]),
                )
                rows.append([model, _TARGET_NAMES[target], *cells, *means])
        note = _CELLS + " The surface attack's points already lie on its mesh." * (condition == "closest")
        return Table(title, ["model", "target", *labels, "ours", "paper", "surface"], rows, note)

    def _voting(self) -> Table:
        rows = []
        for number, name, ours, surface in self._targets():
            cells = [
                _pair(_tally(ours, "closest", paper.voting(v))["success"], paper.VOTING[number][v - 1])
                for v in paper.VOTES
            ]
            rows.append([name, *cells, _interval(_tally(surface, "uniform", paper.voting())["success"])])
        rows.append(["clean right", *(self._clean_right(paper.voting(votes)) for votes in paper.VOTES), ""])
        note = f"{_CELLS} On the closest points. {_UNAWARE}"
        header = ["target", "1 vote", *map(str, paper.VOTES[1:]), "surface, 10 votes"]
        return Table("Table 5. Success against voting", header, rows, note)

    def _outlier_removal(self) -> Table:
        rows = []
        for number, name, ours, surface in self._targets():
            for k, theirs in zip(paper.SOR_KS, paper.SOR[number], strict=True):
                cells = [
                    f"{_short(_tally(ours, 'closest', paper.sor(k, alpha))['success'])} / "
                    + _pair(_tally(ours, "points", paper.sor(k, alpha))["success"], figure)
                    for alpha, figure in zip(paper.SOR_ALPHAS, theirs, strict=True)
                ]
                rows.append([name, str(k), *cells, _interval(_tally(surface, "uniform", paper.sor(k))["success"])])
        rows += [
            ["clean right", str(k), *(self._clean_right(paper.sor(k, a)) for a in paper.SOR_ALPHAS), ""]
            for k in paper.SOR_KS
        ]
        header = ["target", "k", *(f"α = {alpha:g}" for alpha in paper.SOR_ALPHAS), "surface, α = 0"]
        note = (
            "Cells are ours on the closest points / ours on the points / the paper's, which exceeds its own Table 3. "
            + _UNAWARE
        )
        return Table("Table 6. Success against outlier removal", header, rows, note)

    def _detector(self) -> Table:
        rows = []
        for alarms, figures in paper.SIV.items():
            names = [paper.siv(alarms, variance) for variance in paper.SIV_VARIANCES]
            for number, name, ours, surface in self._targets():
                cells = [
                    _pair(_undetected(ours, "closest", d), figure)
                    for d, figure in zip(names, figures[number], strict=True)
                ]
                rows.append(
                    [name, f"{alarms:.0%}", *cells, _interval(_undetected(surface, "uniform", paper.siv(alarms)))]
                )
            rows.append(["clean right", f"{alarms:.0%}", *map(self._clean_right, names), ""])
        header = ["target", "false alarms", *(f"{variance:g}" for variance in paper.SIV_VARIANCES), "surface, 0.01"]
        note = f"{_CELLS} Columns are the noise's variance σ². On the closest points. {_UNAWARE}"
        return Table("Table 7. Successful attacks that pass the noise detector", header, rows, note)

    def _scans(self) -> Table:
        attacks = self._of("knn"), self._of("surface")
        rows = [["none", *(_interval(_tally(each, "scan")["success"]) for each in attacks), "7 of 10 objects", ""]]
        worked = [[row for row in each if row.verdict(condition="scan").outcome == "broken"] for each in attacks]
        for name, figure in paper.PHYSICAL.items():
            clean = _short(_tally([*worked[0], *worked[1]], "scan", name)["clean_accuracy"])
            rows.append(
                [name, *(_interval(_tally(each, "scan", name)["success"]) for each in worked), f"{figure:.1f}", clean]
            )
        note = (
            "Our scans are simulated; the paper's were real. All targets together. As in the paper, the defences meet "
            "only the objects that work after a scan. The attacks did not know them."
        )
        return Table(
            "Table 8. Success after a simulated print and scan",
            ["defence", "ours", "surface", "paper", "clean right"],
            rows,
            note,
        )

    def _clean_right(self, defense: str) -> str:
        once = {row.object: row for row in self._of("knn")}
        return _short(_tally(list(once.values()), "closest", defense)["clean_accuracy"])


def _tally(rows: Sequence[Row], condition: str, defense: str = NONE) -> dict[str, Any]:
    return tally([row.verdict(defense, condition) for row in rows])


def _undetected(rows: Sequence[Row], condition: str, defense: str) -> dict[str, Any]:
    verdicts = (row.verdict(defense, condition) for row in rows if row.verdict(condition=condition).outcome == "broken")
    return rate(verdict.undetected for verdict in verdicts if verdict.undetected is not None)


def _short(found: Mapping[str, Any]) -> str:
    return "-" if found["rate"] is None else f"{100 * found['rate']:.0f}"


def _pair(ours: Mapping[str, Any], theirs: float | None) -> str:
    return _short(ours) + ("" if theirs is None else f" / {theirs:.0f}")


def _interval(found: Mapping[str, Any]) -> str:
    return with_interval(found) if found["objects"] else ""
