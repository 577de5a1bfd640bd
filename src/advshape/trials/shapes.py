"""Attacking a list of shapes in this process."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

from advshape import plugins
from advshape.defenses.defense import load_defenses
from advshape.errors import InputError
from advshape.formats.shapes import load_shape
from advshape.geometry.shape import Shape
from advshape.models.loading import as_victim
from advshape.models.probes import probe
from advshape.options import AttackOptions, SearchOptions, TrialOptions
from advshape.trials.calibration import calibrated
from advshape.trials.first_look import Sample, axis_evidence, stop_if_another_axis_fits, tidied_aloud
from advshape.trials.methods import load_method, load_methods
from advshape.trials.pipeline import Report, run_isolated
from advshape.trials.prepare import NotSolidError, check_names
from advshape.trials.result import Result
from advshape.trials.setup import Defended, Setup
from advshape.trials.side_by_side import run_each

_SHAPES_TO_CHECK = 20


def attack_shapes(
    victim: Any,
    sources: Sequence[Any],
    asked: AttackOptions,
    search: SearchOptions,
    options: TrialOptions,
    progress: bool,
) -> Generator[tuple[int, Result | InputError], None, None]:
    setup = _setup(victim, asked, search, options)
    if asked.label and options.up is None:
        sampled = _readable(sources[:: len(sources) // _SHAPES_TO_CHECK + 1], options)
        stop_if_another_axis_fits(axis_evidence(setup.victim, shape, asked.label) for shape in sampled if not shape.up)

    def attack_bundle(bundle: Sequence[Any], report: Report) -> list[Result | InputError]:
        outcomes: dict[int, Result | InputError] = {}
        samples = {}
        for place, source in enumerate(bundle):
            try:
                shape = load_shape(source, options.up, options.columns)
                samples[place] = tidied_aloud(Sample(shape, asked.label, asked.target), options)
            except InputError as error:
                outcomes[place] = error
        for place, found in zip(samples, run_isolated(list(samples.values()), setup, report), strict=True):
            if isinstance(found, NotSolidError) and asked.method is None:
                on_points = replace(setup, method=load_method("knn", search.steps))
                (found,) = run_isolated([samples[place]], on_points, report)
            outcomes[place] = _named(found, bundle[place]) if isinstance(found, Exception) else found[0]
        return [outcomes[place] for place in range(len(bundle))]

    size = setup.batch_size
    bundles = [sources[first : first + size] for first in range(0, len(sources), size)]
    models = [each.classifier for each in (*setup.judges, *setup.attacked)]
    # A fused model leaves room on the GPU for many batches, so one takes its steps while others' geometry is made.
    may_overlap = size == 1 or setup.traits.needs_solid
    side_by_side = all(model.runs_compiled or (may_overlap and model.runs_fused) for model in models)
    for number, outcomes in run_each(attack_bundle, bundles, side_by_side, "attacking", progress):
        yield from enumerate(outcomes, number * size)


def _setup(victim: Any, asked: AttackOptions, search: SearchOptions, options: TrialOptions) -> Setup:
    methods = load_methods(asked.method or ("knn" if options.points_only else "surface"), search.steps, options)
    if len(methods) != 1:
        raise InputError("attack takes one method; evaluate compares several.")
    defenses = load_defenses(search.defenses)
    classifier = probe(as_victim(victim))
    check_names(classifier.victim, asked.label, asked.target)
    judge = Defended(classifier, calibrated(classifier, defenses, asked.calibration, options))
    attacked = []
    for model in (model for group in plugins.listed(search.surrogates) for model in plugins.joined(group)):
        surrogate = probe(as_victim(model, str(classifier.about.device)))
        known = calibrated(surrogate, defenses, asked.calibration, options) if search.adaptive else []
        attacked.append(Defended(surrogate, known))
    return Setup(methods[0], attacked or [judge if search.adaptive else Defended(classifier)], [judge], options)


def _named(error: Exception, source: Any) -> InputError:
    """A mistake gets the shape's name. Anything else is a bug, and keeps its traceback."""
    if not isinstance(error, InputError):
        raise error
    if isinstance(source, Shape):
        source = source.file or source.name
    name = source if isinstance(source, str | PathLike) else "the given shape"
    named = InputError(f"{name}: {error}")
    named.__cause__ = error.__cause__
    return named


def _readable(sources: Sequence[Any], options: TrialOptions) -> Iterator[Shape]:
    """A file that can't be read is reported when its turn comes."""
    for source in sources:
        with suppress(InputError):
            yield Sample(load_shape(source, columns=options.columns)).tidied(options)[0].shape
