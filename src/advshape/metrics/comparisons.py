"""Whether models, attacks, defences or classes differ by more than chance."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import bdtr

from advshape.metrics.rows import K, grouped
from advshape.metrics.standings import Standings, counted

LEVEL = 0.05
_SAME_SIZE = 1.1
"""Two changes within this factor are a tie."""
_SHUFFLES = 2000
Entry = dict[str, Any]


def paired(first: Standings, second: Standings, by_change: bool = True, tests: int = 1) -> Entry:
    """Two sides on the same objects. `ahead` is 0 or 1 for the side whose objects hold better beyond chance.

    McNemar's exact test asks which side holds more often. If the changes differ in size, a sign test also asks which
    needs the larger one, and Bonferroni's rule corrects for both, and for the other `tests` of the same question.
    """
    pairs = [(first[name], second[name]) for name in first if name in second]
    whole = [pair for pair in pairs if pair[0].is_whole and pair[1].is_whole]
    changes = np.array([[each.change for each in pair] for pair in whole]).reshape(-1, 2)
    held = np.isinf(changes)
    larger = changes > _SAME_SIZE * changes[:, ::-1]
    both_broken = np.array([pair[0].outcome == pair[1].outcome == "broken" for pair in whole], bool)
    wins = {"held": (held & ~held[:, ::-1]).sum(0).tolist()}
    if by_change and larger[both_broken].any():
        wins["change"] = larger.sum(0).tolist()
    chances = {name: min(1.0, tests * len(wins) * _sign_test(*counts)) for name, counts in wins.items()}
    by = "held" if chances["held"] < LEVEL else min(chances, key=chances.__getitem__)
    return {
        "objects": len(whole),
        "left_out": len(pairs) - len(whole),
        "held": held.sum(0).tolist(),
        "held_alone": wins["held"],
        "larger_change": wins.get("change"),
        "by": by,
        "p": chances[by],
        "ahead": int(np.argmax(wins[by])) if chances[by] < LEVEL else None,
    }


def ranked(sides: Mapping[K, Standings], kinds: Mapping[K, str] | None = None) -> list[Entry]:
    """Every pair. Changes are compared only within a kind.

    A side that is ahead of all the others needs no further correction (Hung and Fithian, Ann. Statist. 2019).
    """
    return [
        {"names": [one, other], **paired(sides[one], sides[other], not kinds or kinds[one] == kinds[other])}
        for one, other in combinations(sides, 2)
    ]


def by_class(objects: Standings) -> list[Entry]:
    """The weakest first: by the share that held, then by the change needed. Those with no whole object come last."""
    whole = [each for each in objects.values() if each.is_whole]
    labels, members = np.unique([each.label for each in whole], return_inverse=True)
    scores, is_weaker = _rank_test(np.array([float(f"{each.change:.2g}") for each in whole]), members)
    held = np.bincount(members, np.array([each.outcome == "held" for each in whole], float)) / np.bincount(members)
    order = {label: (share, score) for label, share, score in zip(labels, held, scores, strict=True)}
    weaker = set(labels[is_weaker])
    groups = grouped(objects.values(), lambda each: each.label)
    return [
        {"label": label, **counted(groups[label]), "is_clearly_weaker": label in weaker}
        for label in sorted(groups, key=lambda label: order.get(label, (2, 0)))
    ]


def _sign_test(one: int, other: int) -> float:
    return 2 * float(bdtr(min(one, other), one + other, 0.5)) if one + other else 1.0


def _rank_test(values: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's standardised rank sum, and whether shuffled labels rarely give any class so low a one."""
    sizes = np.bincount(members)
    if len(sizes) < 2:
        return np.zeros(len(sizes)), np.zeros(len(sizes), bool)
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values) + ordered.searchsorted(values, "right") - len(values)
    spread = np.sqrt(sizes * (len(values) - sizes))
    scores = np.bincount(members, ranks) / spread
    rng = np.random.default_rng(0)
    lowest = np.array([(np.bincount(members, rng.permutation(ranks)) / spread).min() for _ in range(_SHUFFLES)])
    return scores, (lowest <= scores[:, None]).mean(1) < LEVEL
