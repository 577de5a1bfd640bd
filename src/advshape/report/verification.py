"""Real scans of a printed result, in words and as a page."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.reference import Fit, is_covered
from advshape.judge.verdict import Verdict, deciding
from advshape.report.headline import VERDICT_HEADER, how_often, verdict_cells
from advshape.report.page import Card, page
from advshape.report.tables import Table, percent
from advshape.report.views import DETAILED, EXTENT, FULL_COLOUR, Arrays, points_view, rounded, solid_view
from advshape.report.wording import Finding, Record

Drawing = dict[str, Arrays]
"""Each view's arrays, by its caption."""
_FULL_DEVIATION = 0.02
"""In radii: where the colour scale ends. A print's errors are finer than an attack's changes."""
_NEIGHBOURS = 4
_HEADINGS = {"uniform": "the STL's", "any_heading": "any"}
_SHOWS = {
    "adversarial": "it shows the adversarial print",
    "clean": "it shows the clean print, since it fits clean.stl better",
    "either": "the part that it saw can't tell the adversarial print from the clean one. Scan where they differ",
    None: "it doesn't show this object, or too little of it",
}


def scan_name(found: Record) -> str:
    if found["parts"]:
        return f"{sum(part['matches'] for part in found['parts'])} of {len(found['parts'])} scans, merged"
    return found["file"] or "the scan"


def finding(found: Record) -> str:
    return f"{scan_name(found)}: {_SHOWS[found['shows']]}."


def outcome(found: Record) -> Finding:
    verdicts = {name: Verdict(**each) for name, each in found["verdicts"].items()}
    for condition in reversed(verdicts):
        if (verdict := verdicts[condition]).outcome == "broken":
            lead = f"The model is fooled at {_HEADINGS[condition]} heading{how_often(verdict)}."
            return Finding(f"{lead} Its usual answer is {verdict.answer}.", tone="bad")
    verdict = deciding(verdicts, "uniform")
    if verdict.outcome == "not_evaluated":
        return Finding("The attack was not evaluated on this scan.", tone="unsure")
    if verdict.outcome == "clean_wrong":
        return Finding("The model misreads the control too (clean wrong), so this scan proves nothing.", tone="unsure")
    if found["shows"] != "adversarial":
        return Finding(f"The model reads it as {verdict.answer}, but that is no test of the attack.", tone="unsure")
    if not verdict.is_robust:
        return Finding("The target was missed, but the model misreads the print all the same.", tone="bad")
    return Finding(f"The model held: it reads the print as {verdict.answer}.", tone="good")


def fit_sentence(found: Record) -> str:
    return (
        f"At its best fit it lies {found['mean_deviation_mm']:.2f} mm from adversarial.stl on average "
        f"(95% within {found['p95_deviation_mm']:.2f} mm) and {found['clean_deviation_mm']:.2f} mm from clean.stl, "
        f"and covers {found['coverage']:.0%} of the print. "
        f"Of its points, {found['table']:.1%} were removed as a table and {found['dropped']:.1%} as stray."
    )


def deviation_views(adversarial: Mesh, clean: Mesh, on_adversarial: Fit, on_clean: Fit) -> Drawing:
    """The part of each solid that the scan reached, and the scan on the one that it fits better."""
    to_unit = Frame(adversarial.centroid, 1 / adversarial.radius)
    gain = to_unit.scale * FULL_COLOUR / _FULL_DEVIATION
    fits = [Fit(to_unit, to_unit.points(fit.points), gain * fit.deviations) for fit in (on_adversarial, on_clean)]
    better = min(fits, key=lambda fit: fit.deviations.mean())
    return {
        "the scan": points_view(better.points, better.deviations, DETAILED),
        "deviation from adversarial.stl": _painted(to_unit.mesh(adversarial), fits[0]),
        "deviation from clean.stl": _painted(to_unit.mesh(clean), fits[1]),
    }


def _painted(solid: Mesh, fit: Fit) -> Arrays:
    """Unseen faces are left out, since any colour would claim a deviation for them."""
    small = solid_view(
        solid.canonical(), None, DETAILED
    )  # An STL repeats its vertices, and the page has room for 65,536.
    mesh = Mesh(small["vertices"] * (EXTENT / np.iinfo(np.int16).max), small["faces"])
    feet = MeshIndex(mesh).closest(fit.points).points
    mesh = mesh.select(is_covered(mesh.face_centres, feet, radius=1.0))
    nearest = KDTree(feet).query(mesh.vertices, _NEIGHBOURS)[1]
    return rounded(mesh.vertices, fit.deviations[nearest].mean(1)) | {"faces": mesh.faces.astype("<u2")}


def verification_page(name: str, scans: Sequence[tuple[Record, Drawing]]) -> str:
    records = [found for found, _ in scans]
    cards = [
        Card(scan_name(found), "", {caption: view for caption, view in drawing.items() if len(view["vertices"])})
        for found, drawing in scans
    ]
    return page(
        "verification.html",
        title=name,
        about="Scans of the print, compared with its STL files and shown to the model.",
        findings=[outcome(found)._replace(detail=f"{finding(found)} {fit_sentence(found)}") for found in records],
        cards=cards,
        scale_end=f"{_FULL_DEVIATION} radii",
        tables=[verdict_table(records), _fit_table(records)],
    )


def verdict_table(records: Sequence[Record]) -> Table:
    header = ["scan", "heading", *VERDICT_HEADER]
    rows = [
        [scan_name(found), _HEADINGS[condition], *verdict_cells(verdict)]
        for found in records
        for condition, verdict in found["verdicts"].items()
    ]
    note = "Clean accuracy is that of the control: the same part of clean.stl, with the scan's density and noise."
    return Table("What the model makes of the scans", header, rows, note)


def _fit_table(records: Sequence[Record]) -> Table:
    lengths = {
        "mean_deviation_mm": "mm from adversarial",
        "p95_deviation_mm": "95% within, mm",
        "clean_deviation_mm": "mm from clean",
    }
    shares = {"coverage": "coverage %", "table": "table %", "dropped": "stray %"}
    rows = [
        [
            scan_name(each),
            each["shows"] or "not this object",
            *(f"{each[key]:.2f}" for key in lengths),
            *(percent(each[key]) for key in shares),
        ]
        for found in records
        for each in (found, *found["parts"])
    ]
    note = "Distances are means over the scan's points. Coverage is the share of the print that the scan reached."
    return Table("How the scans fit", ["scan", "print", *lengths.values(), *shares.values()], rows, note)
