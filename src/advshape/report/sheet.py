"""Rendered objects side by side in one picture, with their captions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from advshape.report.colours import colours
from advshape.report.rendering import Geometry, cameras, render
from advshape.report.tables import printable

_INK, _MUTED = "#1c2330", "#5a6475"
_ASPECT = 1.6


class Exhibit(NamedTuple):
    """One input: an object, or its clean and its adversarial forms in one frame."""

    title: str
    parts: dict[str, Geometry]
    """By their captions."""
    scale_end: str | None = None
    """What the darkest colour stands for, if the parts are coloured."""


def sheet(exhibits: Sequence[Exhibit], views: int, size: int, captions: bool) -> Image.Image:
    blocks = [_block(exhibit, views, size, captions) for exhibit in exhibits]
    width = max(block.width for block in blocks)
    height = max(block.height for block in blocks)
    columns = min(len(blocks), max(1, round(math.sqrt(_ASPECT * len(blocks) * height / width))))
    rows = math.ceil(len(blocks) / columns)
    columns = math.ceil(len(blocks) / rows)
    image = Image.new("RGB", (columns * width, rows * height), "white")
    for number, block in enumerate(blocks):
        image.paste(block, (number % columns * width + (width - block.width) // 2, number // columns * height))
    return image


def _block(exhibit: Exhibit, views: int, size: int, captions: bool) -> Image.Image:
    """The parts in a row or, with several views, a row for each part."""
    around = cameras(list(exhibit.parts.values()), views)
    rows = [[(caption, part, camera) for camera in around] for caption, part in exhibit.parts.items()]
    if views == 1:
        rows = [[row[0] for row in rows]]
    line = max(18, size // 13)
    top = line * 3 // 2 if captions else 0
    pitch = size + (line if captions and any(exhibit.parts) else 0)
    width = size * len(rows[0])
    image = Image.new("RGB", (width, top + pitch * len(rows) + (2 * line if exhibit.scale_end else 0)), "white")
    for number, row in enumerate(rows):
        for place, (caption, part, camera) in enumerate(row):
            image.paste(render(part, camera, size), (place * size, top + number * pitch))
            if captions and (views == 1 or place == 0):
                room = size if views == 1 else width
                middle = place * size + room // 2, top + number * pitch + size + line // 3
                _write(image, caption, middle, room, 0.6 * line, _MUTED)
    if captions:
        _write(image, exhibit.title, (width // 2, line), width, 0.7 * line, _INK)
    if exhibit.scale_end:
        length = size // 2
        bar = Image.fromarray(colours(np.linspace(0, 1, length))[None].astype(np.uint8)).resize((length, line // 3))
        image.paste(bar, ((width - length) // 2, image.height - 7 * line // 4))
        text = f"moved 0 to {exhibit.scale_end}"
        _write(image, text, (width // 2, image.height - line), width, 0.55 * line, _MUTED)
    return image


def _write(image: Image.Image, text: str, middle: tuple[int, int], room: int, height: float, colour: str) -> None:
    """Text that is too long loses its middle, since names tend to differ at their ends."""
    font = ImageFont.load_default(height)
    shown = text = printable(text)
    kept = len(text) // 2
    while font.getlength(shown) > 0.96 * room and kept > 1:
        kept -= 1
        shown = f"{text[:kept]}...{text[-kept:]}"
    ImageDraw.Draw(image).text(middle, shown, colour, font, anchor="mm")
