"""Tables and charts as files for a paper."""

import re
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

from advshape.report.tables import Table

if TYPE_CHECKING:
    from advshape.report.charts import Chart


def exports(items: Sequence["Table | Chart"]) -> list[dict[str, str]]:
    """For each, the text of its files by their names, which come from its title."""
    taken: set[str] = set()
    files = []
    for item in items:
        words = re.sub(r"[^a-z0-9]+", "-", re.split(r", \w+ protocol|;", item.title)[0].lower())[:90].strip("-")
        stem = next(name for n in count(1) if (name := words if n == 1 else f"{words}-{n}") not in taken)
        taken.add(stem)
        if isinstance(item, Table):
            files.append({f"{stem}.csv": item.as_csv(), f"{stem}.tex": item.as_latex()})
        else:
            files.append({f"{stem}.svg": item.svg})
    return files
