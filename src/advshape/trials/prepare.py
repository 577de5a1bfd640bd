"""From an object as it was given to the clean one that is attacked, and its goal."""

import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from advshape.core.goal import Goal
from advshape.errors import InputError, unknown_name
from advshape.geometry.clean_solid import CleanSolid, clean_solid
from advshape.geometry.cloud import Cloud, sample_surface
from advshape.geometry.frame import Frame
from advshape.geometry.mesh import Floats
from advshape.geometry.printer import Printer
from advshape.geometry.shape import Shape
from advshape.models.victim import MILLIMETRES, Victim
from advshape.options import DEFAULT_SIZE_MM
from advshape.sensing.conditions import Specimen, whole_size
from advshape.trials.first_look import (
    DRAWS_FOR_LABEL,
    Sample,
    benchmark_input,
    benchmark_shape,
    look,
    warn_of_estimated_normals,
)
from advshape.trials.setup import Setup

log = logging.getLogger(__name__)
T = TypeVar("T")
TARGET_RULES = ("likely", "random")

_recent: list[tuple[Hashable, Any]] = []


class NotSolidError(InputError):
    """The object bounds no volume."""


@dataclass(frozen=True)
class Subject:
    shape: Shape
    frame: Frame
    """From the shape's own frame to the inside one, in which the clean object has radius 1."""
    clean: Specimen
    printer: Printer
    radius: float = 1.0
    """In the unit that the user's distances are in."""
    problem: str | None = None
    """Why it has no solid, though one was wanted."""


def recently_made(key: Hashable, make: Callable[[], T]) -> T:
    """The last few results of slow steps are kept, for the next attack on the same object."""
    for known, value in _recent:
        if known == key:
            return value
    value = make()
    _recent[:] = [(key, value), *_recent[:3]]
    return value


def prepare(sample: Sample, setup: Setup) -> Subject:
    options, traits, victim = setup.options, setup.traits, setup.victim.victim
    shape = benchmark_shape(setup.victim, sample, options.seed) if options.is_benchmark else sample.shape
    printer = Printer(shape.frame.scale / MILLIMETRES[victim.units], options.printable)
    rng = sample.shape.rng(options.seed, "clean")
    if options.is_benchmark and not traits.needs_solid:
        largest = max((each.classifier for each in setup.attacked), key=lambda each: each.victim.points)
        subject = Subject(shape, *benchmark_input(largest, sample, options.seed, with_normals=True), printer)
    else:
        subject = _as_solid_or_points(shape, printer, setup, rng)
        if traits.exact:
            subject = _with_only(setup.points, subject, rng)
    if options.points_only:
        subject = replace(subject, clean=Specimen(subject.clean.cloud))
    return replace(subject, radius=1 / subject.frame.scale) if victim.works_at_true_size else subject


def _as_solid_or_points(shape: Shape, printer: Printer, setup: Setup, rng: np.random.Generator) -> Subject:
    solid, problem = None, None
    # A mesh is made solid in any case, since only that tells its outer surface from the rest.
    if setup.traits.needs_solid or setup.options.wants_solids or shape.mesh:
        try:
            solid = _solid(shape, printer, setup)
        except ImportError as error:
            problem = f"a mesh library can't be loaded ({error}). Install advshape again"
            if setup.traits.needs_solid:
                raise InputError(f"{problem}, or use --method knn on the points.") from error
    size = whole_size(setup.points)
    if solid:
        return Subject(shape, solid.frame, Specimen(sample_surface(solid.mesh, size, rng), solid.mesh), solid.printer)
    reason = "it is an open or partial scan"
    if setup.traits.needs_solid:
        raise NotSolidError(
            f"{reason}, so it can't be a solid for '{setup.method.name}'. Use --method knn, or --closed yes."
        )
    if setup.options.conditions and setup.options.wants_solids:
        problem = problem or f"{reason}, so it has no solid to judge"
    cloud = shape.frame.cloud(shape.sample(size, rng, with_normals=True))
    return Subject(
        shape, shape.frame, Specimen(cloud), printer, problem=problem if setup.options.wants_solids else None
    )


def _solid(shape: Shape, printer: Printer, setup: Setup) -> CleanSolid | None:
    size_mm = setup.options.size_mm or (None if setup.victim.victim.works_at_true_size else DEFAULT_SIZE_MM)
    settings = printer, size_mm, setup.options.closed
    return recently_made((shape.sha256, shape.up, settings), lambda: clean_solid(shape, *settings))


def _with_only(count: int, subject: Subject, rng: np.random.Generator) -> Subject:
    """A cloud keeps its own points, in their order if it has no more than that."""
    shape, clean = subject.shape, subject.clean
    cloud = clean.cloud
    if not shape.mesh:
        own = shape.leading(count, True) if len(shape.points) <= count else shape.sample(count, rng, True)
        cloud = subject.frame.cloud(own)
        if clean.mesh and shape.normals is None:
            cloud = Cloud(cloud.points, clean.index.closest(cloud.points).normals)
    return replace(subject, clean=Specimen(cloud[np.arange(count) % len(cloud)], clean.mesh))


def check_names(victim: Victim, label: str | None, target: str | None) -> None:
    """The mistakes that can be found before any shape is read."""
    if label is not None:
        victim.class_index(label)
    if target not in (None, *TARGET_RULES, *victim.classes):
        raise unknown_name("target class", str(target), (*victim.classes, *TARGET_RULES))
    if target is not None and target == label and target not in TARGET_RULES:
        raise InputError(
            f"the target '{target}' is the object's own label. Choose another class, 'likely' or 'random'."
        )


def choose_goal(sample: Sample, setup: Setup) -> Goal:
    """The label comes from the object as it was given. If its solid reads as something else, that is clean wrong."""
    victim, shape = setup.victim.victim, sample.shape
    warn_of_estimated_normals(setup.victim, shape)
    clean: Floats = look(setup.victim, sample, setup.options, DRAWS_FOR_LABEL).probabilities
    seen = victim.classes[clean.argmax()]
    # A shape on its side is an easy mistake to miss.
    axis = f"{shape.up.upper()} up" if shape.up else "Z up assumed"
    log.info("%s: starts as %s (%.0f%%), %s", shape.name, seen, 100 * clean.max(), axis)
    check_names(victim, sample.label or seen, sample.target)
    label = victim.class_index(sample.label or seen)
    others = [int(index) for index in np.argsort(-clean, kind="stable") if index != label]
    if sample.target is None:
        return Goal(label)
    if sample.target == "likely":
        return Goal(label, others[0])
    if sample.target == "random":
        return Goal(label, int(shape.rng(setup.options.seed, "target").choice(sorted(others[1:] or others))))
    return Goal(label, victim.class_index(sample.target))
