"""What a worker does. Every job depends only on its objects, its step and the `Experiment`."""

import traceback
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from advshape.attacks.given import Given
from advshape.catalogue import NONE
from advshape.corruptions.kinds import Variant
from advshape.defenses.defense import UNDEFENDED, Defense
from advshape.errors import InputError
from advshape.formats.items import Packed
from advshape.geometry.axes import to_z_up
from advshape.geometry.shape import Shape
from advshape.models.classifier import Classifier, seeded
from advshape.options import TrialOptions
from advshape.report.views import BRIEF, object_views
from advshape.runs.diagnosis import front_variants, variants
from advshape.runs.solids import as_arrays
from advshape.runs.store import JobOutput
from advshape.trials.corrupted import on_made_clouds, on_published_clouds
from advshape.trials.first_look import Sample, axis_evidence, clean_suspicions, look
from advshape.trials.methods import Method
from advshape.trials.pipeline import Report, run_isolated
from advshape.trials.result import Result
from advshape.trials.setup import Check, Defended, Setup

FILE_TARGET = "file"
_DETAILS = "stage", "queries", "change_needed", "standard_version"
Thresholds = dict[str, dict[str, tuple[float | None, ...]]]
"""For each model and defence."""


class Labelled(NamedTuple):
    packed: Packed
    label: str
    target: str | None = None
    adversarial: Packed | None = None
    """An attack on it that was run elsewhere."""

    @property
    def digest(self) -> str:
        return repr([self.target, *((each.digest, each.up) for each in (self.packed, self.adversarial) if each)])


class CleanStep(NamedTuple):
    """It only looks at the clean object."""

    purpose: Literal["answers", "axes", "suspicions", "variants", "fronts"]
    model: str
    defenses: tuple[str, ...] = ()


class CorruptionStep(NamedTuple):
    model: str
    defenses: tuple[str, ...]
    variants: tuple[Variant, ...]
    are_published: bool
    """Each object then comes as its corrupted clouds."""


class Judging(NamedTuple):
    model: str
    defenses: tuple[str, ...] = ()
    checks: tuple[Check, ...] | None = None


class AttackStep(NamedTuple):
    attacked: tuple[str, ...]
    method: str
    target: str | None
    judgings: tuple[Judging, ...]
    """The first one's model names the target."""
    known: str = NONE
    conditions: tuple[str, ...] = ()
    heading: Literal["any", "fixed"] | None = None


Step = CleanStep | CorruptionStep | AttackStep


class Job(NamedTuple):
    step: Step
    objects: Sequence[Labelled]
    thresholds: Thresholds


@dataclass(frozen=True)
class Experiment:
    """All that jobs share, by name. It is sent to each worker once."""

    models: dict[str, Classifier]
    defenses: dict[str, Defense]
    methods: dict[str, Method]
    options: TrialOptions
    is_shuffled: bool
    is_final: bool
    keeps_solids: bool = False

    def __call__(self, job: Job, report: Report = lambda _: None) -> list[JobOutput]:
        if isinstance(job.step, CorruptionStep):
            return [self._corrupt(job.step, labelled, job.thresholds) for labelled in job.objects]
        outputs: dict[int, JobOutput] = {}
        samples = {}
        for place, labelled in enumerate(job.objects):
            try:
                samples[place], note = self._tidied(labelled)
                if isinstance(job.step, CleanStep):
                    with seeded(samples[place].shape.rng(self.options.seed, "plug-ins")):
                        outputs[place] = JobOutput(
                            self._look(job.step, samples[place], job.thresholds) | {"note": note}
                        )
            except Exception as error:
                outputs[place] = failure(error)
        if isinstance(job.step, AttackStep) and samples:
            found = self._attack(
                job.step, [job.objects[place] for place in samples], list(samples.values()), job, report
            )
            outputs.update(zip(samples, found, strict=True))
        return [outputs[place] for place in range(len(job.objects))]

    def setup(self, step: AttackStep, thresholds: Thresholds) -> Setup:
        attacked = [self._defended(Judging(model, (step.known,)), thresholds) for model in step.attacked]
        judges = [self._defended(judging, thresholds) for judging in step.judgings]
        options = replace(self.options, conditions=step.conditions, heading=step.heading or self.options.heading)
        return Setup(self.methods[step.method], attacked, judges, options)

    def _tidied(self, labelled: Labelled) -> tuple[Sample, str | None]:
        given = Sample(labelled.packed.shape(), labelled.label, None, self.is_shuffled, self.is_final)
        return given.tidied(self.options)

    def _defended(self, judging: Judging, thresholds: Thresholds) -> Defended:
        known = thresholds.get(judging.model, {})
        defenses = (self.defenses[name] for name in judging.defenses if name != NONE)
        calibrated = [replace(each, thresholds=known.get(each.name, each.thresholds)) for each in defenses]
        return Defended(self.models[judging.model], calibrated, judging.checks)

    def _look(self, step: CleanStep, sample: Sample, thresholds: Thresholds) -> dict[str, Any]:
        model, defenses, _ = self._defended(Judging(step.model, step.defenses), thresholds)
        assert sample.label is not None

        def answer(model: Classifier, shape: Shape, defense: Defense = UNDEFENDED) -> str:
            return look(model, sample._replace(shape=shape), self.options, 1, defense).usual(model.about.classes)

        match step.purpose:
            case "axes":
                return {"axes": None if sample.shape.up else axis_evidence(model, sample.shape, sample.label)}
            case "suspicions":
                return {"suspicions": clean_suspicions(model, defenses, sample, self.options)}
            case "variants" | "fronts":
                changed = (variants if step.purpose == "variants" else front_variants)(model, sample.shape)
                return {"answers": {cure: answer(other, shape) for cure, other, shape in changed}}
        return {"answers": {each.name: answer(model, sample.shape, each) for each in (UNDEFENDED, *defenses)}}

    def _corrupt(self, step: CorruptionStep, labelled: Labelled, thresholds: Thresholds) -> JobOutput:
        by = self._defended(Judging(step.model, step.defenses), thresholds)
        try:
            if step.are_published:
                return JobOutput(on_published_clouds(labelled.packed, step.variants, by, self.options.seed))
            return JobOutput(on_made_clouds(self._tidied(labelled)[0].shape, step.variants, by, self.options))
        except Exception as error:
            return failure(error)

    def _attack(
        self, step: AttackStep, objects: list[Labelled], samples: list[Sample], job: Job, report: Report
    ) -> list[JobOutput]:
        setup = self.setup(step, job.thresholds)
        if isinstance(attack := setup.method.attack, Given):
            attack = replace(attack, clean=objects[0].packed, adversarial=objects[0].adversarial)
            setup = replace(setup, method=setup.method._replace(attack=attack))
        targets = [labelled.target if step.target == FILE_TARGET else step.target for labelled in objects]
        samples = [sample._replace(target=target) for sample, target in zip(samples, targets, strict=True)]
        with seeded(samples[0].shape.rng(self.options.seed, "plug-ins")):
            found = run_isolated(samples, setup, report)
        return [
            failure(each) if isinstance(each, Exception) else _kept(each, setup, self.keeps_solids) for each in found
        ]


def failure(error: Exception) -> JobOutput:
    """One object's failure doesn't end a long run. A bug keeps its traceback."""
    if isinstance(error, InputError):
        return JobOutput({"error": str(error)})
    trace = "".join(traceback.format_exception(error))
    return JobOutput({"error": f"not evaluated, after an unexpected {error!r}", "traceback": trace})


def _kept(results: Sequence[Result], setup: Setup, keeps_solids: bool) -> JobOutput:
    """Enough of one attack's results for its rows, its exported cloud and its picture."""
    first = results[0]
    records = [result.to_json() for result in results]
    points = first.adversarial.cloud.points[: None if setup.traits.exact else setup.points]
    if setup.victim.victim.works_at_true_size:
        points = first.subject.frame.inverse().points(points) @ first.subject.frame.rotation.T
    record = {key: records[0][key] for key in ("target", "distortion", "printable", "steps", "seconds", "problem")}
    record["points"] = len(points)
    record["details"] = {key: records[0][key] for key in _DETAILS if key in records[0]}
    if setup.victim.victim.works_at_true_size:
        record["details"]["radius"] = first.subject.radius
    record["judged"] = [
        {"verdicts": _listed(result), "probabilities": each["probabilities"]}
        for result, each in zip(results, records, strict=True)
    ]
    views = object_views(first.subject.clean, first.adversarial, first.moves_points, BRIEF, first.scan)
    solids = as_arrays(first) if keeps_solids else {}
    return JobOutput(record, views | solids | {"cloud": (points @ to_z_up("y")).astype(np.float32)})


def _listed(result: Result) -> list[tuple[str, str, dict[str, Any]]]:
    by_defense = {NONE: result.verdicts} | result.defended
    return [(name, key, asdict(found)) for name, verdicts in by_defense.items() for key, found in verdicts.items()]
