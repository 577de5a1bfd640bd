"""The data of small charts, which the page's template draws as SVG."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Chart(NamedTuple):
    """Shares from 0 to 1 against a distance. Each series is a list of (x, y), with x scaled to end at 1."""

    title: str
    x_label: str
    y_label: str
    ticks: list[tuple[float, str]]
    series: dict[str, list[tuple[float, float]]]
    as_steps: bool


def chart(
    title: str, x_label: str, y_label: str, series: Mapping[str, Sequence[tuple[float, float]]], as_steps: bool = False
) -> Chart:
    largest = max((x for points in series.values() for x, _ in points), default=0) or 1
    power = 10 ** np.floor(np.log10(largest / 4))
    spacing = next(step * power for step in (1, 2, 5, 10) if 5 * step * power >= largest)
    ticks = np.arange(int(largest / spacing) + 2) * spacing
    scaled = {name: [(x / ticks[-1], y) for x, y in points] for name, points in series.items() if points}
    return Chart(title, x_label, y_label, [(x / ticks[-1], f"{x:.3g}") for x in ticks], scaled, as_steps)
