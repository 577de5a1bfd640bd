"""The page of one attacked object."""

from collections.abc import Sequence
from typing import NamedTuple

from advshape.report.headline import change_sentences, headline, millimetres, print_sentence, verdict_table
from advshape.report.page import Card, page
from advshape.report.tables import Table, share
from advshape.report.views import FULL_COLOUR, Arrays, views_of
from advshape.report.wording import (
    CONDITION_MEANINGS,
    Record,
    capital,
    caption,
    listed,
    threat,
    unit_name,
)

_TOP_CLASSES = 3


class Printable(NamedTuple):
    """An STL file beside the page."""

    name: str
    size_mm: Sequence[float]
    bytes: int


def result_page(
    name: str, record: Record, arrays: Arrays, full_colour_mm: float | None, files: Sequence[Printable]
) -> str:
    found = record["distortion"]
    figures = {}
    if "mean_surface_distance_mm" in found:
        figures["mean distance"] = millimetres(found["mean_surface_distance_mm"])
        figures["largest shift"] = millimetres(found["max_surface_distance_mm"])
    if "added_roughness" in found:
        figures["added roughness"] = f"{found['added_roughness']:.1f}°"
    findings = [each._replace(lead=capital(each.lead)) for each in headline(record)]
    aim = f"aiming for {record['target']}" if record["target"] else "aiming for any wrong class"
    return page(
        "result.html",
        title=name,
        about=f"Model: {record['model']['name']}. Attack: {record['method']}, {aim}.",
        findings=findings,
        problem=record["problem"],
        card=Card("", "", {caption(record, view): parts for view, parts in views_of(arrays).items()}),
        scale_end=millimetres(full_colour_mm) if full_colour_mm else f"{FULL_COLOUR} radii",
        figures=figures,
        change=" ".join(change_sentences(record)),
        files=files,
        printing=print_sentence(record),
        tables=[verdict_table(record), _probabilities(record), _settings(record)],
    )


def _probabilities(record: Record) -> Table:
    before, after = (record["probabilities"][which] for which in ("clean", "adversarial"))
    names = dict.fromkeys([*list(before)[:_TOP_CLASSES], *list(after)[:_TOP_CLASSES]])
    pairs = {name: (before.get(name, 0), after.get(name, 0)) for name in names}
    rows = [[name, *map(share, pair)] for name, pair in pairs.items() if max(pair) >= 0.005]
    note = f"Its probability for each class, with no defence, on {CONDITION_MEANINGS[record['own_condition']]}."
    return Table("What the model sees", ["class", "clean object", "adversarial object"], rows, note)


def _settings(record: Record) -> Table:
    unit = unit_name(record["distance_unit"])
    facts = {
        "model": record["model"]["name"],
        "attacked": listed(each["name"] for each in record["attacked"]),
        "method": record["method"],
        "threat": threat({"constraint": record["constraint"], "budget": record["settings"]["budget"]}, unit),
        **{key: record[key] for key in ("steps", "queries", "seed", "seconds") if key in record},
        "distances in": unit,
        **{key.replace("_", " "): f"{value:.3g}" for key, value in record["distortion"].items()},
    }
    rows = [[key, str(value)] for key, value in facts.items()]
    return Table("Settings and measures", ["name", "value"], rows, section="details")
