"""From a shape as given to the clean object that is attacked."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from advshape.errors import InputError
from advshape.geometry.clean_solid import CleanSolid, clean_solid
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.frame import Frame
from advshape.geometry.printer import Printer
from advshape.geometry.shape import Shape
from advshape.models.victim import MILLIMETRES, Victim
from advshape.sensing.conditions import Specimen
from advshape.trials.first_look import first_points
from advshape.trials.methods import Method
from advshape.trials.recent import Recent
from advshape.trials.settings import DEFAULT_SIZE_MM, AttackSettings

_SOLIDS: Recent[CleanSolid | None] = Recent()


@dataclass(frozen=True)
class Subject:
    shape: Shape
    frame: Frame
    """From the shape's own frame to the inside one, in which the clean object has radius 1."""
    clean: Specimen
    printer: Printer
    why_no_solid: str | None = None


def subject_for(
    shape: Shape, victim: Victim, points: int, method_for: Callable[[bool], Method], settings: AttackSettings
) -> tuple[Subject, Method]:
    """The object as its attack needs it, for models that take `points`. `method_for` is told whether it is a solid."""
    method, rng = method_for(True), shape.rng(settings.seed, "clean")
    size_mm = settings.size_mm or (None if victim.works_at_true_size else DEFAULT_SIZE_MM)
    printer = Printer(shape.frame.scale / MILLIMETRES[victim.units], settings.printable)
    if settings.is_benchmark:
        shape = first_points(victim, shape, settings.seed)
    if settings.is_benchmark and not method.traits.needs_solid:
        frame = shape.frame if victim.works_at_true_size else Frame(np.zeros(3), 1.0, shape.frame.rotation)
        return Subject(shape, frame, Specimen(frame.cloud(shape.leading(points, True))), printer), method
    # A mesh is made solid in any case, since only that tells its outer surface from the rest.
    wanted = method.traits.needs_solid or settings.wants_solids or shape.mesh is not None
    subject = prepare(shape, printer, size_mm, rng) if wanted else _as_points(shape, printer, None, rng)
    method = method_for(subject.clean.mesh is not None)
    if method.traits.needs_solid and subject.clean.mesh is None:
        raise InputError(f"{subject.why_no_solid}, so it can't be a solid for '{method.name}'. Use --method knn.")
    return _with_only(points, subject, rng) if method.traits.exact else subject, method


def _with_only(count: int, subject: Subject, rng: np.random.Generator) -> Subject:
    """A cloud keeps its own points, in their order if it has no more than that."""
    shape, clean = subject.shape, subject.clean
    cloud = clean.cloud
    if not shape.mesh:
        cloud = subject.frame.cloud(
            shape.leading(count, True) if len(shape.points) <= count else shape.sample(count, rng, True)
        )
        if clean.mesh and shape.normals is None:
            cloud = Cloud(cloud.points, clean.index.closest(cloud.points).normals)
    return replace(subject, clean=Specimen(cloud[np.arange(count) % len(cloud)], clean.mesh))


def prepare(shape: Shape, printer: Printer, size_mm: float | None, rng: np.random.Generator) -> Subject:
    """The solid is printed `size_mm` long or, if that is None, at the printer's scale."""
    try:
        if made := _SOLIDS.get(
            (shape.sha256, shape.up, printer, size_mm), lambda: clean_solid(shape, printer, size_mm)
        ):
            frame, solid, sized = made
            return Subject(shape, frame, Specimen(sample_surface(solid, CLOUD_SIZE, rng), solid), sized)
        reason = "it is an open or partial scan"
    except ImportError as error:
        reason = f"a mesh library is missing ({error})"
    return _as_points(shape, printer, reason, rng)


def _as_points(shape: Shape, printer: Printer, reason: str | None, rng: np.random.Generator) -> Subject:
    cloud = shape.frame.cloud(shape.sample(CLOUD_SIZE, rng, with_normals=True))
    return Subject(shape, shape.frame, Specimen(cloud), printer, reason)
