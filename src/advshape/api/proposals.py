"""From what an attack proposes to the object that is judged and exported."""

from typing import NamedTuple

import numpy as np

from advshape.api.subject import Subject
from advshape.attacks.base import Proposal
from advshape.errors import InputError
from advshape.evaluation.conditions import Specimen
from advshape.evaluation.distortion import point_distortion, surface_distortion
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.mesh import Floats, Mesh, lengths
from advshape.geometry.normals import estimate_normals, transfer_normals
from advshape.geometry.poisson import reconstruct
from advshape.geometry.queries import MeshIndex


class Realised(NamedTuple):
    specimen: Specimen
    distortion: dict[str, float]
    problem: str | None = None
    """Why moved points gave no solid."""


def realise(
    subject: Subject, proposal: Proposal, budget: float, refit_normals: bool, rng: np.random.Generator
) -> Realised:
    """The proposal as both points and a solid. The attack's own kind of constraint is checked again here."""
    if proposal.mesh:
        return _from_mesh(subject.clean, proposal.mesh, budget, rng)
    return _from_points(subject, np.asarray(proposal.points), budget, refit_normals, rng)


def _from_mesh(clean: Specimen, mesh: Mesh, budget: float, rng: np.random.Generator) -> Realised:
    distortion = surface_distortion(clean.index, MeshIndex(mesh), rng)
    _check_budget(distortion.max_surface_distance, budget)
    return Realised(Specimen(sample_surface(mesh, CLOUD_SIZE, rng), mesh), distortion._asdict())


def _from_points(
    subject: Subject, points: Floats, budget: float, refit_normals: bool, rng: np.random.Generator
) -> Realised:
    clean = subject.clean
    _check_budget(lengths(points - clean.cloud.points).max(), budget)
    oriented, distortion = transfer_normals(points, clean.cloud), point_distortion(clean.cloud.points, points)._asdict()
    cloud = Cloud(points, estimate_normals(points, clean.cloud.normals)) if refit_normals else oriented
    if clean.mesh is None:
        return Realised(Specimen(cloud), distortion)
    try:
        specimen = Specimen(cloud, subject.printer.solid_from(reconstruct(oriented)))
    except InputError as error:
        return Realised(Specimen(cloud), distortion, f"the moved points gave no solid: {error}")
    return Realised(specimen, distortion | surface_distortion(clean.index, specimen.index, rng)._asdict())


def _check_budget(furthest: float, budget: float) -> None:
    if not furthest <= budget * (1 + 1e-4):
        raise InputError(f"the attack moved it by {furthest:.3g} radii, past the budget, so it was not evaluated.")
