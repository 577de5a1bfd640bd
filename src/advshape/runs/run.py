"""Hands out a run's jobs, keeps their outputs, and gathers them as rows."""

import logging
import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from advshape.catalogue import NONE
from advshape.core.fingerprint import Fingerprint, digest, fingerprint
from advshape.errors import InputError
from advshape.formats.items import Item, evenly
from advshape.judge.verdict import NOT_EVALUATED, Verdict
from advshape.metrics.corruptions import CorruptedRow
from advshape.metrics.rows import CleanRow, Row, Setting
from advshape.options import RunOptions
from advshape.progress import bar
from advshape.runs.jobs import AttackStep, CleanStep, CorruptionStep, Experiment, Job, Labelled, Step, Thresholds
from advshape.runs.store import RESULTS_VERSION, JobOutput, RunFolder
from advshape.runs.workers import Crash, Workers, start_workers
from advshape.trials.calibration import CALIBRATION_OBJECTS, waiting_for_calibration, with_thresholds
from advshape.trials.threat import own_condition

log = logging.getLogger(__name__)
Work = Sequence[tuple[Step, Sequence[Item]]]
Record = dict[str, Any]
Bundle = list[tuple[str, Item]]
"""The objects of one job, with their keys."""
_CLEAN_CLOUDS_PER_JOB = 8
_FEW_OBJECTS = 32


class Run(ExitStack):
    def __init__(self, experiment: Experiment, out: Path, options: RunOptions, progress: bool) -> None:
        super().__init__()
        self.experiment = experiment
        self.folder = RunFolder(out)
        self.options = options
        self.thresholds: Thresholds = {}
        self.given: Mapping[str, Mapping[str, Item]] = {}
        """Attacks that were run elsewhere, by their name and the object's."""
        self.keys: set[str] = set()
        self._progress = progress
        self._is_claimed = False
        self._digests: dict[tuple[Item, Item | None], str] = {}
        self._fingerprints = {
            "models": {name: model.fingerprint() for name, model in experiment.models.items()},
            "methods": {name: fingerprint(each.attack, each.budget) for name, each in experiment.methods.items()},
            "defenses": {name: fingerprint(each.parts) for name, each in experiment.defenses.items()},
        }
        self._signatures = {
            kind: {name: _signature(name, found) for name, found in each.items()}
            for kind, each in self._fingerprints.items()
        }
        self._workers = self.enter_context(start_workers(experiment, options))

    def description(self, methods: Sequence[str]) -> dict[str, Any]:
        """All but the objects and the steps that its results depend on. A gate may add to the named `methods`."""
        digests = {kind: {name: f.digest for name, f in each.items()} for kind, each in self._fingerprints.items()}
        digests["methods"] = {name: each for name, each in digests["methods"].items() if name in methods}
        return {"settings": self._settings, **digests}

    def claim(self, description: dict[str, Any]) -> None:
        """From now on, outputs are kept and reused."""
        self.enter_context(self.folder.claimed(description, self.options.overwrite))
        self._is_claimed = True

    def look(self, step: CleanStep, items: Sequence[Item], description: str) -> list[Record]:
        return [record for _, record in self._do([(step, items)], description)[0]]

    def clean(self, model: str, defenses: Sequence[str], items: Sequence[Item]) -> list[CleanRow]:
        records = self.look(CleanStep("answers", model, tuple(defenses)), items, "classifying")
        for note in filter(None, (record.get("note") for record in records if self._is_claimed)):
            log.warning("%s", note)
        return [
            CleanRow(item.name, item.label, model, record.get("answers", {}), *_trouble(record))
            for item, record in zip(items, records, strict=True)
        ]

    def calibrate(self, model: str, items: Sequence[Item]) -> None:
        if waiting := waiting_for_calibration(self.experiment.defenses.values()):
            step = CleanStep("suspicions", model, tuple(defense.name for defense in waiting))
            records = self.look(step, evenly(items, CALIBRATION_OBJECTS), "calibrating")
            if trace := next(filter(None, (record.get("traceback") for record in records)), None):
                raise RuntimeError(f"calibration failed:\n{trace}")
            found = with_thresholds(waiting, (record.get("suspicions", {}) for record in records), "the data set")
            self.thresholds[model] = {defense.name: defense.thresholds for defense in found}

    def corrupt(self, steps: Sequence[CorruptionStep], items: Sequence[Item]) -> list[CorruptedRow]:
        rows = []
        for step, outputs in zip(steps, self._do([(step, items) for step in steps], "corrupting"), strict=True):
            for item, (_, record) in zip(items, outputs, strict=True):
                error, trace = _trouble(record)
                problems = {variant.name: error for variant in step.variants} if error else record["problems"]
                rows.append(CorruptedRow(item.name, item.label, step.model, record.get("answers", {}), problems, trace))
        return rows

    def attack(self, work: Sequence[tuple[AttackStep, Sequence[Item]]]) -> list[Row]:
        rows = []
        for (step, items), outputs in zip(work, self._do(work, "attacking"), strict=True):
            for place in range(len(step.judgings)):
                rows += [self._row(step, place, item, *output) for item, output in zip(items, outputs, strict=True)]
        return rows

    def _row(self, step: AttackStep, place: int, item: Item, key: str, record: Record) -> Row:
        setup, judging = self.experiment.setup(step, self.thresholds), step.judgings[place]
        own = own_condition(setup)
        setting = Setting(judging.model, "+".join(step.attacked), step.method, step.target or NONE, step.known)
        budget = setup.budget if math.isfinite(setup.budget) else None
        about = item.name, item.label, setting, setup.traits.constraint.name, budget, own, key
        if "error" in record:
            verdicts = {(name, own): NOT_EVALUATED for name in (NONE, *judging.defenses)}
            return Row(*about, verdicts=verdicts, error=record["error"], traceback=record.get("traceback"))
        judged = record["judged"][place]
        return Row(
            *about,
            **{
                name: record[name]
                for name in ("target", "distortion", "printable", "steps", "seconds", "points", "details")
            },
            verdicts={(defense, condition): Verdict(**found) for defense, condition, found in judged["verdicts"]},
            probabilities=judged["probabilities"],
            error=record["problem"],
        )

    def _do(self, work: Work, description: str) -> list[list[tuple[str, Record]]]:
        """Each step's key and record for each of its items. A job that failed is tried again on resuming."""
        keys = [[self._key(step, item) for item in items] for step, items in work]
        stored = (key for part in keys for key in part if self._is_claimed)
        records = {key: record for key in stored if (record := self.folder.record(key))}
        waiting = [
            (step, bundle)
            for (step, items), part in zip(work, keys, strict=True)
            for bundle in self._unfinished(step, dict(zip(part, items, strict=True)), records)
        ]
        workers = Workers(self.experiment) if all(self._is_quick(*each) for each in work) else self._workers
        with bar(sum(len(bundle) for _, bundle in waiting), description, self._progress) as meter:
            finished = 0

            def report(under_way: float) -> None:
                meter.update(max(min(finished + under_way, meter.total) - meter.n, 0))

            while waiting:
                jobs, waiting = self._jobs(waiting, records), []
                for (step, bundle), outputs in workers.run(jobs, report):
                    if isinstance(outputs, Crash) and len(bundle) > 1:
                        waiting += [(step, [pair]) for pair in bundle]  # To find the one object that caused it.
                        continue
                    for place, (key, _) in enumerate(bundle):
                        output = JobOutput({"error": outputs.cause}) if isinstance(outputs, Crash) else outputs[place]
                        records[key] = output.record
                        if self._is_claimed and "error" not in output.record:
                            self.folder.save(key, output)
                        finished += 1
                    report(0)
        self.keys.update(records)
        return [[(key, records[key]) for key in part] for part in keys]

    def _is_quick(self, step: Step, items: Sequence[Item]) -> bool:
        """Our own networks answer for a few objects sooner than a worker starts."""
        if self.options.workers is not None or self.options.scheduler or not isinstance(step, CleanStep):
            return False
        is_plain = step.purpose == "answers" and not step.defenses and self.experiment.models[step.model].runs_compiled
        return is_plain and len(items) <= _FEW_OBJECTS

    def _unfinished(self, step: Step, items: dict[str, Item], records: dict[str, Record]) -> Iterator[Bundle]:
        """A GPU's rounding depends on the batch, so a batch of attacks that was only partly saved is done again."""
        if isinstance(step, AttackStep):
            pairs = list(items.items())
            size = self.experiment.setup(step, self.thresholds).batch_size
        else:
            pairs = [(key, item) for key, item in items.items() if key not in records]
            size = _CLEAN_CLOUDS_PER_JOB if self.experiment.is_shuffled and isinstance(step, CleanStep) else 1
        bundles = (pairs[first : first + size] for first in range(0, len(pairs), size))
        return (bundle for bundle in bundles if any(key not in records for key, _ in bundle))

    def _jobs(self, waiting: Sequence[tuple[Step, Bundle]], records: dict[str, Record]) -> Iterator[tuple[Any, Job]]:
        """Objects are read only as their jobs go out. One that can't be read gets its record here."""
        # Long jobs go first. An object's jobs go together, so that a worker makes its solid once.
        for step, bundle in sorted(waiting, key=lambda job: (-len(job[1]), job[1][0][1].row)):
            read = {}
            for key, item in bundle:
                try:
                    read[key, item] = _labelled(item, self._given(step, item))
                except InputError as error:
                    records[key] = {"error": str(error)}
            if read:
                yield (step, list(read)), Job(step, list(read.values()), self.thresholds)

    def _given(self, step: Step, item: Item) -> Item | None:
        return self.given.get(step.method, {}).get(item.name) if isinstance(step, AttackStep) else None

    @property
    def _settings(self) -> dict[str, Any]:
        flags = {name: getattr(self.experiment, name) for name in ("is_shuffled", "is_final", "keeps_solids")}
        return asdict(self.experiment.options) | flags

    def _key(self, step: Step, item: Item) -> str:
        if (pair := (item, self._given(step, item))) not in self._digests:
            try:
                self._digests[pair] = digest(item.name, item.label, _labelled(*pair).digest)
            except InputError:
                self._digests[pair] = digest(item.name, "unreadable")
        if not isinstance(step, AttackStep):
            models, defenses, methods = [step.model], step.defenses, []
        else:
            models = [*step.attacked, *(judging.model for judging in step.judgings)]
            defenses, methods = (step.known, *(name for j in step.judgings for name in j.defenses)), [step.method]
        used = {"models": models, "defenses": defenses, "methods": methods}
        signatures = [self._signatures[kind].get(name) for kind, names in used.items() for name in names]
        thresholds = [self.thresholds.get(model, {}).get(name) for model in models for name in defenses]
        return digest(RESULTS_VERSION, self._settings, signatures, thresholds, step, self._digests[pair])


def _labelled(item: Item, given: Item | None) -> Labelled:
    return Labelled(item.read(), item.label, (given or item).target, given.read() if given else None)


def _signature(name: str, found: Fingerprint) -> str:
    if found.doubt is None:
        return found.digest
    log.info("jobs with %s are never reused, since %s.", name, found.doubt)
    return uuid.uuid4().hex


def _trouble(record: Record) -> tuple[str | None, str | None]:
    return record.get("error"), record.get("traceback")
