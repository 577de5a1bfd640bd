"""What all pages share. Each is one offline HTML file."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from advshape.report.colours import STOPS
from advshape.report.exports import exports
from advshape.report.glossary import TERMS
from advshape.report.packing import Pack
from advshape.report.tables import Table
from advshape.report.templating import filled
from advshape.report.views import FULL_COLOUR, Arrays

if TYPE_CHECKING:
    from advshape.report.charts import Chart

_TYPES = {"csv": ("CSV", "text/csv"), "tex": ("LaTeX", "application/x-tex"), "svg": ("SVG", "image/svg+xml")}


class Card(NamedTuple):
    title: str
    caption: str
    views: Mapping[str, Arrays]
    """By their captions."""


def page(
    template: str,
    tables: Sequence[Table],
    charts: Sequence["Chart"] = (),
    pack: Pack | None = None,
    scale_end: str = f"{FULL_COLOUR} radii",
    **content: Any,
) -> str:
    """The template gets each table and chart with the links that save it."""
    links = [[_link(name, text) for name, text in files.items()] for files in exports([*tables, *charts])]
    return filled(
        template,
        tables=list(zip(tables, links[: len(tables)], strict=True)),
        charts=list(zip(charts, links[len(tables) :], strict=True)),
        pack=pack or Pack(),
        scale_end=scale_end,
        stops=list(STOPS.items()),
        terms=TERMS,
        **content,
    )


def framed(page: str) -> str:
    """For a notebook, whose styles and scripts must not meet the page's."""
    style = "width:100%;height:40em;border:0"
    return f'<iframe srcdoc="{escape(page)}" sandbox="allow-scripts allow-downloads" style="{style}"></iframe>'


def _link(name: str, text: str) -> tuple[str, str, str]:
    """Its label, its file's name and its address."""
    label, kind = _TYPES[name.rpartition(".")[2]]
    return label, name, f"data:{kind};charset=utf-8,{quote(text, ' ,=/:;()', errors='backslashreplace')}"
