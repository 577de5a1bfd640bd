"""Hands out a run's jobs, keeps their outcomes, and gathers them as rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from advshape.errors import InputError, or_error
from advshape.formats.items import Item
from advshape.judge.verdict import Verdict
from advshape.metrics.rows import NONE, CleanRow, Row, Setting
from advshape.progress import bar
from advshape.runs.jobs import AttackStep, Bench, Glance, Job, Labelled, Thresholds
from advshape.runs.records import row_fields
from advshape.runs.signatures import code_of, defense_signature, method_signature, victim_signature
from advshape.runs.sizing import default_workers, objects_per_job
from advshape.runs.store import Outcome, RunFolder, digest
from advshape.runs.user_code import package_digest, pickled
from advshape.runs.workers import Crash, start_workers

log = logging.getLogger(__name__)
Step = Glance | AttackStep
Work = Sequence[tuple[Step, Sequence[Item]]]
Record = dict[str, Any]
Bundle = list[tuple[str, Item]]
"""The objects of one job, with their keys."""


class Run(AbstractContextManager["Run"]):
    def __init__(self, bench: Bench, out: Path, workers: int | None, scheduler: str | None, progress: bool) -> None:
        self.bench, self.folder, self._progress = bench, RunFolder(out), progress
        self.thresholds: Thresholds = {}
        self.adversarial: Mapping[str, Item] = {}
        """Another tool's cloud for each object's name."""
        if workers is None and not scheduler:
            workers = default_workers(bench)
        self._workers = start_workers(bench, lambda: pickled(bench, code_of(bench)), workers, scheduler)
        self._digests: dict[Item, str] = {}
        self.is_saving = False

    def __exit__(self, *details: Any) -> None:
        self._workers.__exit__(*details)

    @cached_property
    def signatures(self) -> dict[str, Any]:
        """All but the object and the step that an outcome depends on."""
        bench = self.bench
        return {
            "code": package_digest(),
            "settings": asdict(bench.settings) | {"is_shuffled": bench.is_shuffled},
            "models": {name: victim_signature(victim) for name, victim in bench.victims.items()},
            "methods": {name: method_signature(method) for name, method in bench.methods.items()},
            "defenses": {name: defense_signature(defense) for name, defense in bench.defenses.items()},
        }

    def glance(self, step: Glance, items: Sequence[Item], description: str) -> list[Record]:
        return [record for _, record in self._do([(step, items)], description)[0]]

    def clean(self, model: str, defenses: Sequence[str], items: Sequence[Item]) -> list[CleanRow]:
        records = self.glance(Glance("answers", model, tuple(defenses)), items, "classifying")
        return [
            CleanRow(i.name, i.label, model, r.get("answers", {}), r.get("error"))
            for i, r in zip(items, records, strict=True)
        ]

    def calibrate(self, model: str, defenses: Sequence[str], items: Sequence[Item]) -> None:
        if waiting := tuple(name for name in defenses if None in self.bench.defenses[name].thresholds):
            records = self.glance(Glance("suspicions", model, waiting), items, "calibrating")
            found = [record["suspicions"] for record in records if record.get("suspicions")]
            calibrated = (self.bench.defenses[name].calibrated([each[name] for each in found]) for name in waiting)
            self.thresholds.setdefault(model, {}).update({defense.name: defense.thresholds for defense in calibrated})
            log.info("%s: detectors calibrated on %d correctly classified objects", model, len(found))

    def attack(self, work: Sequence[tuple[AttackStep, Sequence[Item]]]) -> list[Row]:
        rows = []
        for (step, items), outcomes in zip(work, self._do(work, "attacking"), strict=True):
            for place in range(len(step.judgings)):
                rows += [self._row(step, place, item, *outcome) for item, outcome in zip(items, outcomes, strict=True)]
        return rows

    def _row(self, step: AttackStep, place: int, item: Item, key: str, record: Record) -> Row:
        settings, method = self.bench.settings, self.bench.methods[step.method]
        own = settings.own_condition(method.traits, step.heading)
        constraint, points = method.traits.constraint, max(self.bench.victims[name].points for name in step.attacked)
        budget = method.budget or settings.budget or constraint.default(points)
        setting = Setting(step.judgings[place].model, "+".join(step.attacked), step.method, step.target, step.known)
        about = item.name, item.label, setting, f"{constraint.name} {budget:.3g}".removesuffix(" inf"), own, key
        if "error" in record:
            failed = {(name, own): Verdict("not_evaluated") for name in (NONE, *step.judgings[place].defenses)}
            return Row(*about, verdicts=failed, error=record["error"])
        return Row(*about, **row_fields(record, place))

    def _do(self, work: Work, description: str) -> list[list[tuple[str, Record]]]:
        """Each step's key and record for each of its items. A job that failed is tried again on resuming."""
        keys = [[self._key(step, item) for item in items] for step, items in work]
        records = {key: found for part in keys for key in part if (found := self.folder.record(key))}
        waiting = [
            (step, pairs)
            for (step, items), part in zip(work, keys, strict=True)
            for pairs in self._unfinished(step, dict(zip(part, items, strict=True)), records)
        ]
        with bar(sum(len(pairs) for _, pairs in waiting), description, self._progress) as meter:
            while waiting:
                jobs, waiting = self._jobs(waiting, records), []
                for (step, pairs), outcomes in self._workers.run(jobs):
                    if isinstance(outcomes, Crash) and len(pairs) > 1:
                        waiting += [(step, [pair]) for pair in pairs]  # To find the one object that caused it.
                        continue
                    for place, (key, _) in enumerate(pairs):
                        outcome = Outcome({"error": outcomes.cause}) if isinstance(outcomes, Crash) else outcomes[place]
                        records[key] = outcome.record
                        if self.is_saving and "error" not in outcome.record:
                            self.folder.save(key, outcome)
                        meter.update()
        return [[(key, records[key]) for key in part] for part in keys]

    def _unfinished(self, step: Step, items: dict[str, Item], records: dict[str, Record]) -> Iterator[Bundle]:
        """A GPU's rounding depends on the batch, so a batch of attacks that was only partly saved is done again."""
        pairs = [(key, item) for key, item in items.items() if isinstance(step, AttackStep) or key not in records]
        size = objects_per_job(self.bench, step)
        bundles = (pairs[first : first + size] for first in range(0, len(pairs), size))
        return (bundle for bundle in bundles if any(key not in records for key, _ in bundle))

    def _jobs(self, waiting: Sequence[tuple[Step, Bundle]], records: dict[str, Record]) -> Iterator[tuple[Any, Job]]:
        """Objects are read only as their jobs go out. One that can't be read gets its record here."""
        # Long jobs go first. An object's jobs go together, so that a worker makes its solid once.
        for step, pairs in sorted(waiting, key=lambda bundle: (-len(bundle[1]), bundle[1][0][1].row)):
            read = {pair: or_error(self._labelled, pair[1]) for pair in pairs}
            records.update({key: {"error": str(e)} for (key, _), e in read.items() if isinstance(e, InputError)})
            if good := {pair: found for pair, found in read.items() if not isinstance(found, InputError)}:
                yield (step, list(good)), Job(step, list(good.values()), self.thresholds)

    def _labelled(self, item: Item) -> Labelled:
        other = self.adversarial.get(item.name)
        return Labelled(item.read(), item.label, (other or item).target, other.read() if other else None)

    def _key(self, step: Step, item: Item) -> str:
        if item not in self._digests:
            self._digests[item] = digest(item.name, item.label, or_error(lambda: self._labelled(item).digest))
        if isinstance(step, Glance):
            models, defenses, method = [step.model], set(step.defenses), None
        else:
            models = [*step.attacked, *(judging.model for judging in step.judgings)]
            defenses, method = {step.known, *(name for j in step.judgings for name in j.defenses)} - {NONE}, step.method
        shared, is_calibration = self.signatures, isinstance(step, Glance) and step.purpose == "suspicions"
        used = {
            "models": [shared["models"][name] for name in models],
            "defenses": {
                name: [
                    shared["defenses"][name],
                    *(self.thresholds.get(m, {}).get(name) for m in models if not is_calibration),
                ]
                for name in defenses
            },
        }
        return digest(
            shared["code"], shared["settings"], shared["methods"].get(method), used, step, self._digests[item]
        )
