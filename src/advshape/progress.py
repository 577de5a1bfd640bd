"""Progress bars and messages, which go to standard error."""

import sys
from typing import Any

from tqdm import tqdm


def bar(total: float, description: str, show: bool) -> Any:
    """A bar with the time left. In a log file it is redrawn rarely."""
    interval = 0.2 if sys.stderr.isatty() else 30
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"
    return tqdm(
        total=total,
        desc=description,
        bar_format=layout,
        disable=not show,
        leave=False,
        smoothing=0.05,
        mininterval=interval,
        maxinterval=interval,
        miniters=0,
    )


def say(message: str) -> None:
    """A file's name may hold codes that a terminal would obey."""
    tqdm.write(
        "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in message), file=sys.stderr
    )
