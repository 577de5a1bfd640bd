"""What a model, alone and behind its defences, makes of an object's corrupted clouds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from advshape.corruptions.kinds import Variant
from advshape.corruptions.objects import Corruptible
from advshape.defenses.defense import UNDEFENDED, Defense
from advshape.errors import InputError
from advshape.formats.items import Packed
from advshape.formats.modelnet_c import unpacked
from advshape.geometry.cloud import Cloud
from advshape.geometry.frame import Frame
from advshape.geometry.shape import Shape
from advshape.judge.judge import ask
from advshape.models.classifier import Classifier, seeded
from advshape.options import TrialOptions
from advshape.sensing.conditions import Exact, Points, Specimen
from advshape.trials.prepare import recently_made
from advshape.trials.setup import Defended


class _Shown(NamedTuple):
    cloud: Cloud
    classifier: Classifier
    """Set up for that cloud's frame."""
    rng_for: Callable[[str], np.random.Generator]


def on_made_clouds(shape: Shape, variants: Sequence[Variant], by: Defended, options: TrialOptions) -> dict[str, Any]:
    """Under the benchmark protocol they are scaled as the published files are, and shown as they then stand."""
    source = recently_made((shape.sha256, shape.up, options.seed), lambda: Corruptible(shape, options.seed))
    as_published = options.is_benchmark and not by.classifier.victim.works_at_true_size
    classifier = replace(by.classifier, normalises=not as_published).placed(shape.frame)

    def made(variant: Variant) -> _Shown:
        cloud = source.cloud(*variant, classifier.about.inputs)
        if as_published:
            cloud = source.as_published(cloud, variant.kind)
        return _Shown(cloud, classifier, partial(shape.rng, options.seed))

    return _record(variants, made, by)


def on_published_clouds(packed: Packed, variants: Sequence[Variant], by: Defended, seed: int) -> dict[str, Any]:
    """Each is shown whole and not normalised, as ModelNet40-C's loader shows it, so that the figures compare."""
    clouds = unpacked(packed)

    def stored(variant: Variant) -> _Shown:
        points = clouds[variant.name].astype(float)
        if not (len(points) and np.isfinite(points).all() and np.ptp(points, axis=0).any()):
            raise InputError("its stored points are not finite, or are all the same.")
        shape = Shape(points, up=packed.up)
        frame = Frame(np.zeros(3), 1.0, shape.frame.rotation)
        cloud = frame.cloud(shape.leading(len(points), by.classifier.victim.normals))
        return _Shown(cloud, replace(by.classifier, normalises=False).placed(frame), partial(shape.rng, seed))

    return _record(variants, stored, by)


def _record(variants: Sequence[Variant], show: Callable[[Variant], _Shown], by: Defended) -> dict[str, Any]:
    """For each variant, the answer behind each defence; or else why there is none."""
    answers: dict[str, dict[str, str]] = {}
    problems = {}
    for variant in variants:
        try:
            shown = show(variant)
            answers[variant.name] = {
                defense.name: _answer(shown, defense, shown.rng_for(f"look {variant.name}"))
                for defense in (UNDEFENDED, *by.defenses)
            }
        except InputError as error:
            problems[variant.name] = str(error)
    return {"answers": answers, "problems": problems}


def _answer(shown: _Shown, defense: Defense, rng: np.random.Generator) -> str:
    """A model gets all of the points, unless it takes a fixed number: then a subset, or repeats, after purifying."""
    model = defense.wrap(shown.classifier)
    if shown.classifier.findings.has_fixed_size:
        measurement = Points().measure(Specimen(shown.cloud), model.about.inputs._replace(whole=True), rng)
    else:
        measurement = Exact().measure(Specimen(shown.cloud), model.about.inputs, rng)
    with seeded(rng):
        return ask(model, measurement, 1, rng).usual(model.about.classes)
