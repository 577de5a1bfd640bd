"""Real scans of a printed result, in words and as a page."""

import base64
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.geometry.reference import Fit, is_covered
from advshape.report.pages import Card, Record, page, verdict_cells
from advshape.report.tables import Table, percent
from advshape.report.views import DETAILED, EXTENT, FULL_COLOUR, Arrays, points_view, rounded, solid_view

Drawing = dict[str, Arrays]
"""Each view's arrays, by its caption."""
_FULL_DEVIATION = 0.02
"""In radii: where the colour scale ends. A print's errors are finer than an attack's changes."""
_NEIGHBOURS = 4
_SHOWS = {
    "adversarial": "it shows the adversarial print",
    "clean": "it shows the clean print, since it fits clean.stl better. That is no test of the attack",
    "either": "the part that it saw can't tell the adversarial print from the clean one. Scan where they differ",
    None: "it doesn't show this object, or too little of it",
}


def scan_name(found: Record) -> str:
    if found["parts"]:
        return f"{sum(part['matches'] for part in found['parts'])} of {len(found['parts'])} scans, merged"
    return found["file"] or "the scan"


def finding(found: Record) -> str:
    return f"{scan_name(found)}: {_SHOWS[found['shows']]}."


def fit_lines(found: Record) -> list[str]:
    return [
        f"{found['mean_deviation_mm']:.2f} mm from adversarial.stl on average "
        f"(95% within {found['p95_deviation_mm']:.2f} mm), {found['clean_deviation_mm']:.2f} mm from clean.stl",
        f"covers {found['coverage']:.0%}; {found['table']:.1%} removed as table, {found['dropped']:.1%} as stray",
    ]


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
    cards = [_card(*scan) for scan in scans]
    return page(
        full_colour=_FULL_DEVIATION,
        title=f"{name}: scans of the print",
        verdicts=[" ".join([finding(found), *_outcomes(found)]) for found in records],
        lead=cards[0] if len(cards) == 1 else None,
        tables=[_verdict_table(records), _fit_table(records)],
        galleries={"Scans": cards} if len(cards) > 1 else {},
    )


def _card(found: Record, drawing: Drawing) -> Card:
    views = {
        caption: {part: base64.b64encode(array.tobytes()).decode() for part, array in arrays.items()}
        for caption, arrays in drawing.items()
        if len(arrays["vertices"])
    }
    return Card(scan_name(found), "Each solid is drawn only where the scan reached it.", views, [])


def _outcomes(found: Record) -> Iterator[str]:
    for condition, verdict in found["verdicts"].items():
        if verdict["draws"]:
            heading = "any heading" if condition == "any_heading" else "the STL's heading"
            yield f"At {heading}: {verdict['outcome'].replace('_', ' ')}, mostly {verdict['answer']}."


def _verdict_table(records: Sequence[Record]) -> Table:
    header = ["scan", "condition", "outcome", "success %", "control right %", "answer", "draws"]
    rows = [
        [scan_name(found), condition, *verdict_cells(verdict)]
        for found in records
        for condition, verdict in found["verdicts"].items()
    ]
    note = "The control is the same part of clean.stl, with the scan's own density and noise."
    return Table("Verdicts", header, rows, note)


def _fit_table(records: Sequence[Record]) -> Table:
    lengths = {
        "mean_deviation_mm": "from adversarial",
        "p95_deviation_mm": "95% within",
        "clean_deviation_mm": "from clean",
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
    return Table("Fit", ["scan", "print", *lengths.values(), *shares.values()], rows, "Deviations are in millimetres.")
