"""What a worker does. Every job depends only on its object, its step and the `Bench`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

import torch

from advshape.attacks.base import Proposal, Task
from advshape.core.constraints import UNLIMITED, Constraint
from advshape.defenses.pipeline import UNDEFENDED, Defense
from advshape.errors import InputError, or_error
from advshape.formats.items import Packed
from advshape.geometry.axes import to_z_up
from advshape.geometry.mesh import Floats
from advshape.geometry.shape import Shape
from advshape.judge.verdict import REJECTED
from advshape.metrics.rows import NONE
from advshape.models.victim import Victim
from advshape.runs.diagnosis import variants
from advshape.runs.records import outcome_of
from advshape.runs.store import Outcome
from advshape.trials.first_look import Look, clean_suspicions, first_points
from advshape.trials.lineup import Guarded
from advshape.trials.methods import Method
from advshape.trials.pipeline import run_trials
from advshape.trials.realise import Realised
from advshape.trials.settings import AttackSettings
from advshape.trials.trial import Check, Trial
from advshape.trials.up_axis import label_probabilities

FILE_TARGET = "file"
Thresholds = dict[str, dict[str, tuple[float | None, ...]]]
"""For each model and defence."""


class Labelled(NamedTuple):
    packed: Packed
    label: str
    target: str | None = None
    adversarial: Packed | None = None
    """Another tool's attack on it."""

    @property
    def digest(self) -> str:
        return repr([self.target, *((each.digest, each.up) for each in (self.packed, self.adversarial) if each)])


class Glance(NamedTuple):
    """A step that only looks at the clean object."""

    purpose: Literal["answers", "axes", "suspicions", "variants"]

    model: str
    defenses: tuple[str, ...] = ()


class Judging(NamedTuple):
    model: str
    defenses: tuple[str, ...] = ()
    checks: tuple[Check, ...] | None = None


class AttackStep(NamedTuple):
    attacked: tuple[str, ...]
    method: str
    target: str
    heading: str
    judgings: tuple[Judging, ...]
    """The first one's model names the target."""
    known: str = NONE
    conditions: tuple[str, ...] = ()


class Job(NamedTuple):
    step: Glance | AttackStep
    objects: Sequence[Labelled]
    thresholds: Thresholds


@dataclass(frozen=True)
class Given:
    """Stands in for the attack that another tool ran."""

    points: Floats | None = None

    constraint: ClassVar[Constraint] = UNLIMITED
    exact: ClassVar[bool] = True
    needs_gradient: ClassVar[bool] = False

    def run(self, task: Task) -> Proposal:
        return Proposal(0, points=self.points)


@dataclass(frozen=True)
class Bench:
    """All that jobs share, by name. It is sent to each worker once."""

    victims: dict[str, Victim]
    defenses: dict[str, Defense]
    methods: dict[str, Method]
    settings: AttackSettings
    is_shuffled: bool

    @torch.random.fork_rng(devices=[])
    def __call__(self, job: Job) -> list[Outcome]:
        if isinstance(job.step, AttackStep):
            found = self._attack(job.step, job.objects, job.thresholds)
        else:
            guarded, glance = self._guarded(job.step.model, job.step.defenses, job.thresholds), job.step.purpose
            found = [or_error(self._glance, glance, guarded, labelled) for labelled in job.objects]
        return [Outcome({"error": str(each)}) if isinstance(each, InputError) else each for each in found]

    def _shape(self, labelled: Labelled) -> Shape:
        """Also seeds PyTorch from it, so that a random model repeats itself when a run resumes."""
        shape = labelled.packed.shape()
        torch.default_generator.manual_seed(int(shape.rng(self.settings.seed, "model").integers(2**63)))
        return shape

    def _guarded(self, model: str, names: Sequence[str], thresholds: Thresholds) -> Guarded:
        defenses, known = (self.defenses[name] for name in names if name != NONE), thresholds.get(model, {})
        return Guarded(self.victims[model], [replace(d, thresholds=known.get(d.name, d.thresholds)) for d in defenses])

    def _glance(self, purpose: str, guarded: Guarded, labelled: Labelled) -> Outcome:
        (victim, defenses), shape, seed = guarded, self._shape(labelled), self.settings.seed
        if purpose == "axes":
            return Outcome({"axes": None if shape.up else label_probabilities(victim, shape, labelled.label)})
        if self.settings.is_benchmark:
            victim, shape = victim.without_rescaling(), first_points(victim, shape, seed)
        if purpose == "suspicions":
            return Outcome({"suspicions": clean_suspicions(victim, defenses, shape, labelled.label, seed)})
        if purpose == "variants":
            changed = variants(guarded.victim, shape)
            return Outcome({"answers": {name: self._answer(victim, other, UNDEFENDED) for name, other in changed}})
        return Outcome({"answers": {d.name: self._answer(victim, shape, d) for d in (UNDEFENDED, *defenses)}})

    def _answer(self, victim: Victim, shape: Shape, defense: Defense) -> str:
        look = Look(victim, shape, self.settings.seed, self.is_shuffled or self.settings.is_benchmark)
        answers = look.answers(1, defense)
        return REJECTED if answers.rejected[0] else victim.classes[answers.classes[0]]

    def _attack(
        self, step: AttackStep, objects: Sequence[Labelled], thresholds: Thresholds
    ) -> list[Outcome | InputError]:
        attacked = [self._guarded(model, [step.known], thresholds) for model in step.attacked]

        def start(labelled: Labelled) -> Trial:
            method, target = self.methods[step.method], labelled.target if step.target == FILE_TARGET else step.target
            if labelled.adversarial:
                given = labelled.adversarial.shape()
                method = method._replace(attack=Given(given.points @ to_z_up(given.up or "y").T))
            own: dict[str, Any] = {
                "label": labelled.label,
                "target": None if target == NONE else target,
                "heading": step.heading,
            }
            settings = replace(self.settings, conditions=step.conditions, **own)
            return Trial(
                self._shape(labelled), self.victims[step.judgings[0].model], attacked, lambda _: method, settings
            )

        def conclude(trial: Trial, made: Realised) -> Outcome:
            results = [
                trial.judged(made, self._guarded(j.model, j.defenses, thresholds), j.checks) for j in step.judgings
            ]
            return outcome_of(results, attacked[0].victim, trial.method.traits.exact)

        return run_trials(objects, start, conclude, lambda _: None)
