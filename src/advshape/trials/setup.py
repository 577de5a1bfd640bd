"""All that the objects of one attack share: the method, the models, the defences and the options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advshape.attacks.base import Traits
from advshape.catalogue import NONE
from advshape.core.model import Model
from advshape.defenses.defense import UNDEFENDED, Defense
from advshape.errors import InputError
from advshape.geometry.frame import Frame
from advshape.models.classifier import Classifier
from advshape.models.wrappers import Ensemble, Rescaled
from advshape.options import TrialOptions
from advshape.trials.methods import Method

_DRAWS_IF_RANDOM = 4
_USUAL_SPREAD = 3.0, 30.0
"""The range of the logits' standard deviation over the classes that the attacks' settings are meant for."""
_GPU_BATCH, _FUSED_BATCH, _BATCH_WITH_SOLIDS = 32, 128, 8


class Check(NamedTuple):
    condition: str
    defense: str = NONE
    draws: int | None = None
    """By default those of the options."""


class Defended(NamedTuple):
    classifier: Classifier
    defenses: Sequence[Defense] = ()
    """Calibrated for it."""
    checks: Sequence[Check] | None = None
    """For a judge, if not the default ones."""


@dataclass(frozen=True)
class Setup:
    method: Method
    attacked: Sequence[Defended]
    """The models that the attack works on, with the defences that it knows."""
    judges: Sequence[Defended]
    """The first one names the label and the target."""
    options: TrialOptions

    def __post_init__(self) -> None:
        check_alike([each.classifier for each in (*self.judges, *self.attacked)])
        for classifier, *_ in self.attacked:
            if not classifier.gives(self.traits.needs):
                lack = "no gradient for its input" if self.traits.needs == "gradient" else "no scores"
                raise InputError(
                    f"{classifier.victim.name} gives {lack}, which {self.method.name} needs. "
                    f"{classifier.findings.why_no_gradient} The methods standard, query and transfer do without."
                )

    @property
    def victim(self) -> Classifier:
        return self.judges[0].classifier

    @cached_property
    def traits(self) -> Traits:
        traits = self.method.traits
        return traits._replace(exact=True) if self.options.is_benchmark and not traits.needs_solid else traits

    @property
    def points(self) -> int:
        return max(each.classifier.victim.points for each in self.attacked)

    @property
    def any_heading(self) -> bool:
        if self.options.heading:
            return self.options.heading == "any"
        return all(each.classifier.findings.any_heading for each in (*self.attacked, *self.judges))

    @property
    def budget(self) -> float:
        """As the user would state it, so for a victim at true size it may be in the shapes' unit."""
        return self.method.budget or self.options.budget or self.traits.constraint.default(self.points)

    @property
    def batch_size(self) -> int:
        """On the CPU, an object on each core is as fast as a batch, and doesn't depend on its neighbours' rounding."""
        first = self.attacked[0]
        if first.classifier.about.device.type == "cpu" or not hasattr(self.method.attack, "run_batch"):
            return 1
        if self.traits.needs_solid or self.options.wants_solids:  # Their geometry keeps a core busy for longer.
            return _BATCH_WITH_SOLIDS
        return _FUSED_BATCH if first.classifier.runs_fused and not self.method.traits.exact else _GPU_BATCH

    def placed(self, classifier: Classifier, frame: Frame) -> Classifier:
        return replace(classifier, normalises=not self.options.is_benchmark).placed(frame)

    def attacked_model(self, frame: Frame) -> Model:
        """Every attacked model behind every known defence, as one."""
        members: list[Model] = []
        for classifier, defenses, _ in self.attacked:
            for defense in defenses or [UNDEFENDED]:
                model = _at_usual_scale(defense.wrap(self.placed(classifier, frame)), classifier)
                # An attack on fresh draws averages over its steps. One on the exact cloud must beat several at once.
                members += [model] * (_DRAWS_IF_RANDOM if self.traits.exact and defense.purifies_at_random else 1)
        return members[0] if len(members) == 1 else Ensemble(members)


def check_alike(classifiers: Sequence[Classifier], same_order: bool = True) -> None:
    """For models that meet the same objects. The order matters if they also meet the same attack."""
    first, *others = (classifier.victim for classifier in classifiers)
    for other in others:
        if other.classes != first.classes and (same_order or set(other.classes) != set(first.classes)):
            raise InputError(f"{other.name} and {first.name} must have the same classes, in the same order.")


def _at_usual_scale(model: Model, classifier: Classifier) -> Model:
    spread = classifier.logit_spread
    factor = float(np.clip(spread, *_USUAL_SPREAD)) / spread if spread else 1.0
    return model if factor == 1 else Rescaled(model, factor)
