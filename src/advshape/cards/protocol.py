"""The benchmark's protocol. It has no options that could make two cards incomparable."""

import logging
import math
import re
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from advshape import __version__, plugins
from advshape.attacks.standard import standard
from advshape.cards.card import FORMAT, Card, write_card
from advshape.cards.figures import median_change, robust_accuracy
from advshape.catalogue import NONE
from advshape.core.fingerprint import digest, fingerprint
from advshape.corruptions.kinds import VARIANTS
from advshape.defenses.defense import UNDEFENDED, Defense, load_defenses
from advshape.errors import InputError
from advshape.formats.items import Dataset, Item, content_hash, first_of_each_class
from advshape.models.classifier import Classifier
from advshape.options import BenchmarkOptions, EvaluationOptions, RunOptions, SearchOptions, TrialOptions
from advshape.report.tables import printable
from advshape.runs.choices import Choices, choose
from advshape.runs.corruptions import Corruptions, add_corruptions
from advshape.runs.evaluation import finish, load_models
from advshape.runs.jobs import AttackStep, Experiment, Judging
from advshape.runs.outputs import summary_of
from advshape.runs.preflight import begin
from advshape.runs.run import Run
from advshape.runs.store import RESULTS_VERSION

log = logging.getLogger(__name__)
VERSION = 1
"""Raised by any change to what follows, or to the corruptions, the solids or the judge."""
_DISTANCES = 0.005, 0.01, 0.02
"""Mean surface distances, in radii."""
_ATTACKED, _CORRUPTED = 40, 80
"""Objects: the first of each class, and equally many of each, until there are so many."""
_THREAT = TrialOptions(
    # Left to the probe, a model that tolerates turns would face a harder task than one that doesn't, and look better.
    heading="fixed",
    conditions=("uniform", "scan"),
    size_mm=100.0,
    closed=True,
)
_MOST_FAILURES = 5


def run_benchmark(
    source: Any, out: Path, models: Any, asked: BenchmarkOptions, running: RunOptions, progress: bool
) -> list[Card]:
    """A card for each model, alone and behind each defence. Each has a run of its own, so that more can be added."""
    classifiers, names, _ = load_models(models, EvaluationOptions(), SearchOptions())
    defenses = [UNDEFENDED, *load_defenses(asked.defenses)]
    options = replace(_THREAT, up=asked.up, columns=asked.columns)
    chosen = choose(source, classifiers[names[0]], EvaluationOptions(), SearchOptions(), options)
    _check(chosen.data)
    benchmark = _Benchmark(chosen, content_hash(chosen.data), out, asked.allow_low_accuracy, running, progress)
    return [benchmark.card(name, classifiers[name], defense) for name, defense in product(names, defenses)]


def _check(data: Dataset) -> None:
    if data.left_out:
        raise InputError(f"the benchmark is over all classes, and the model has no '{data.left_out[0].label}'.")
    if data.is_open_scans or not data.has_clean:
        raise InputError(f"{data.name} has no whole, clean objects to make solids of. Use evaluate instead.")


@dataclass(frozen=True)
class _Benchmark:
    chosen: Choices
    data_hash: str
    out: Path
    allow_low_accuracy: bool
    running: RunOptions
    progress: bool

    def card(self, name: str, model: Classifier, defense: Defense) -> Card:
        data, (method,) = self.chosen.data, self.chosen.methods
        card = self._heading(name, model, defense)
        stem = _file_name(card)
        log.info("benchmarking %s", name if defense is UNDEFENDED else f"{name} behind {defense.name}")
        behind = {} if defense is UNDEFENDED else {defense.name: defense}
        experiment = Experiment(
            {name: model}, behind, {method.name: method}, self.chosen.options, data.is_shuffled, data.is_final
        )
        judgings = (Judging(name, tuple(behind)),)
        step = AttackStep((name,), method.name, None, judgings, defense.name, _THREAT.conditions)
        with Run(experiment, self.out / "runs" / stem, self.running, self.progress) as run:
            description = {"protocol": card["protocol"], "data": self.data_hash}
            begin(run, data, description, [method.name], [], self.allow_low_accuracy)
            run.calibrate(name, data.items)
            clean = run.clean(name, list(behind), data.items)
            rows = run.attack([(step, self._sample(_ATTACKED))])
            summary = summary_of(run, data, clean, rows)
            add_corruptions(summary, run, Corruptions(VARIANTS), [name], self._sample(_CORRUPTED))
            finish(run, summary, clean, rows)

        failures = [(row.object, row.error) for row in clean if row.error]
        failures += [(failure["object"], failure["error"]) for failure in summary["failures"]]
        for cause in list(dict.fromkeys(map(": ".join, failures)))[:_MOST_FAILURES]:
            log.warning("%s", printable(cause))
        card |= {
            "clean_accuracy": _rate(summary["clean"], defense),
            "corruption_error": _rate(summary["corruptions"]["results"], defense, "by_kind"),
            "robust_accuracy": {f"{distance:g}": robust_accuracy(rows, distance) for distance in _DISTANCES},
            "median_change": median_change(rows),
        }
        write_card(self.out / "cards" / f"{stem}.json", card)
        return card

    def _heading(self, name: str, model: Classifier, defense: Defense) -> Card:
        data = self.chosen.data
        return {
            "format": FORMAT,
            "protocol": {"version": VERSION, "standard_version": standard.VERSION},
            "made_with": {"advshape": __version__, "results_version": RESULTS_VERSION},
            "data": {"name": data.name, "sha256": self.data_hash, "classes": self._classes, "objects": len(data.items)},
            "model": {
                "name": plugins.without_folders(name),
                "sha256": model.sha256,
                "fingerprint": model.fingerprint().digest,
                "points": model.victim.points,
            },
            "defense": {"name": defense.name, "fingerprint": fingerprint(defense.parts).digest},
        }

    @property
    def _classes(self) -> int:
        return len({item.label for item in self.chosen.data.items})

    def _sample(self, count: int) -> list[Item]:
        return first_of_each_class(self.chosen.data.items, math.ceil(count / self._classes))


def _rate(entries: list[dict[str, Any]], defense: Defense, *more: str) -> dict[str, Any]:
    """Unknown if no object has an answer behind the defence."""
    nothing = {**entries[0], "rate": None, "interval": None}
    entry = next((entry for entry in entries if entry["defense"] == defense.name), nothing)
    return {key: entry[key] for key in ("rate", "interval", "objects", "not_evaluated", *more)}


def _file_name(card: Card) -> str:
    """With a hash, so that a model that was trained again under its old name doesn't replace the old card."""
    model, defense = card["model"], card["defense"]
    words = model["name"] if defense["name"] == NONE else f"{model['name']} {defense['name']}"
    return re.sub(r"[^A-Za-z0-9]+", "-", words)[:80].strip("-") + "-" + digest(model, defense)[:8]
