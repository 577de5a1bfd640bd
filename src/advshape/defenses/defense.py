"""A defence: parts that purify a cloud, vote on it or reject it, wrapped around any model.

A part is any object with one of these methods:

    purify(points, rng) -> points               NumPy [n, 3] to [m, 3]; on the whole cloud, unless `after_subset`
    purify_tensor(clouds) -> clouds             the same on [batch, n, 3] in PyTorch, which gives the true gradient
    vote(clouds, classify) -> logits            PyTorch; `classify` maps [batch, points, channels] to logits
    suspicion(clouds, classify, rng) -> [batch] PyTorch; positive, and above `threshold` for a cloud to reject

`purify_tensor` is also given `rng` and the kernels' `backend`, if it has parameters of those names.
A part that needs files reads them in `read_files()`, which is called before any work is done.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from advshape import plugins
from advshape.catalogue import DEFENSES, NONE
from advshape.core.model import Model
from advshape.defenses.purified import Purified
from advshape.defenses.wrappers import FALSE_ALARMS, Screened, Voted, is_random
from advshape.errors import InputError
from advshape.geometry.mesh import Floats

_PURIFYING = "purify", "purify_tensor"


@dataclass(frozen=True)
class Defense:
    name: str
    parts: tuple[Any, ...]
    thresholds: tuple[float | None, ...] = ()
    """One for each detector; None until it is calibrated."""

    def wrap(self, model: Model) -> Model:
        """From the outside in: purifiers of the whole cloud, detectors, purifiers of the subset, and votes."""
        for part in self._having("vote"):
            model = Voted(model, part)
        if parts := self._purifiers(after_subset=True):
            model = Purified(model, self.name, parts, takes_whole=False)
        for part, threshold in zip(self._having("suspicion"), self.thresholds, strict=True):
            assert threshold is not None, "the defence has not been calibrated"
            model = Screened(model, part, threshold)
        if parts := self._purifiers(after_subset=False):
            model = Purified(model, self.name, parts, takes_whole=True)
        return model

    @property
    def purifies_at_random(self) -> bool:
        return any(map(is_random, self._having(*_PURIFYING)))

    def each_detector(self) -> list[Self]:
        """The defence with one detector at a time, at a threshold of 1, so that its alarm gives its suspicion."""
        others = [part for part in self.parts if not hasattr(part, "suspicion")]
        return [replace(self, parts=(*others, part), thresholds=(1.0,)) for part in self._having("suspicion")]

    def calibrated(self, clean_suspicions: Sequence[Sequence[float]]) -> Self:
        """From [objects, detectors] suspicions of correctly classified clean objects."""
        if not len(clean_suspicions):
            raise InputError(f"can't calibrate '{self.name}': the model gets none of the clean objects right.")
        columns = zip(self.thresholds, self._having("suspicion"), np.transpose(clean_suspicions), strict=True)
        thresholds = (
            float(np.quantile(values, 1 - getattr(part, "false_alarms", FALSE_ALARMS))) if given is None else given
            for given, part, values in columns
        )
        return replace(self, thresholds=tuple(thresholds))

    def _having(self, *methods: str) -> list[Any]:
        return [part for part in self.parts if any(hasattr(part, method) for method in methods)]

    def _purifiers(self, after_subset: bool) -> list[Any]:
        return [part for part in self._having(*_PURIFYING) if getattr(part, "after_subset", False) == after_subset]


UNDEFENDED = Defense(NONE, ())


def load_defenses(specs: Any) -> list[Defense]:
    """Each is a name, a part, or a tuple of those that are composed. The name "none" is skipped."""
    defenses = [load_defense(spec) for spec in plugins.distinct(specs) if spec != NONE]
    names = plugins.numbered([NONE, *(defense.name for defense in defenses)])[1:]
    return [replace(defense, name=name) for defense, name in zip(defenses, names, strict=True)]


def load_defense(spec: Any) -> Defense:
    if isinstance(spec, Defense):
        return spec
    items = plugins.joined(spec)
    parts = tuple(map(_part, items))
    thresholds = tuple(getattr(part, "threshold", None) for part in parts if hasattr(part, "suspicion"))
    return Defense(plugins.without_folders("+".join(map(plugins.name_of, items))), parts, thresholds)


def composed(defenses: Sequence[Defense]) -> Defense:
    parts = tuple(part for defense in defenses for part in defense.parts)
    thresholds = tuple(threshold for defense in defenses for threshold in defense.thresholds)
    return Defense("+".join(defense.name for defense in defenses), parts, thresholds)


@dataclass(frozen=True)
class _Function:
    function: Callable[[Floats], Floats]

    def purify(self, points: Floats, rng: np.random.Generator) -> Floats:
        return self.function(points)


def _part(spec: Any) -> Any:
    part = plugins.build("defence", spec, DEFENSES) if isinstance(spec, str) else spec
    if hasattr(part, "read_files"):
        part.read_files()
    if any(hasattr(part, method) for method in (*_PURIFYING, "vote", "suspicion")):
        return part
    if callable(part):
        return _Function(part)
    raise InputError(f"'{plugins.name_of(spec)}' is no defence: it has no purify, vote or suspicion method.")
