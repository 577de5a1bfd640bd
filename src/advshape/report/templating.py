"""Filling in templates, so that users' text stays text."""

from functools import cache
from typing import Any

from advshape.report.tables import Rate, printable


def filled(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(**content)


def shortened(text: str, most: int) -> str:
    """It loses its middle, since names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader

    environment = Environment(
        loader=PackageLoader("advshape.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    environment.filters["shortened"] = shortened
    environment.tests["rate"] = lambda cell: isinstance(cell, Rate)
    return environment


def _shown(value: Any) -> Any:
    """XML allows no control characters, even escaped."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
