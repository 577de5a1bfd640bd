"""`benchmark` and `leaderboard`: the fixed protocol, and the table that its cards merge into."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from advshape.cards.board import Leaderboard, merged
from advshape.catalogue import DEFAULT_MODEL
from advshape.options import Axis, BenchmarkOptions, RunOptions


def benchmark(
    dataset: Any,
    out: str | PathLike[str] = "out",
    *,
    models: Any = DEFAULT_MODEL,
    defenses: Any = None,
    up: Axis | None = None,
    columns: str | Sequence[int | str] | None = None,
    allow_low_accuracy: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Leaderboard:
    """Write a card into `out`/cards for each model, alone and behind each defence. The same call resumes.

    It returns these cards. The leaderboard files in `out` also have those that earlier calls left there.
    """
    arguments = locals()
    from advshape.cards.protocol import run_benchmark  # Merging cards needs no PyTorch.

    options = BenchmarkOptions.of(arguments), RunOptions.of(arguments)
    cards = run_benchmark(dataset, Path(out), models, *options, progress)
    merged([out]).save(out)
    return merged(cards)


def leaderboard(cards: str | PathLike[str] | Mapping[str, Any] | Iterable[Any]) -> Leaderboard:
    """Merge cards, their files, or folders of them. Other data, or another protocol, gets a table of its own."""
    return merged([cards] if isinstance(cards, str | PathLike | Mapping) else cards)
