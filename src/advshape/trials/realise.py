"""From what an attack proposes to the object that is judged and exported."""

from typing import NamedTuple

import numpy as np

from advshape.attacks.base import Proposal, Traits
from advshape.errors import InputError
from advshape.geometry.cloud import CLOUD_SIZE, Cloud, sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.normals import estimate_normals, transfer_normals
from advshape.geometry.poisson import reconstruct
from advshape.geometry.queries import MeshIndex
from advshape.judge.distortion import point_distortion, surface_distortion
from advshape.sensing.conditions import Specimen
from advshape.trials.prepare import Subject
from advshape.trials.recent import Recent

_CONTROLS: Recent[Mesh] = Recent()


class Realised(NamedTuple):
    specimen: Specimen
    control: Specimen
    """The clean object. A sparse cloud is meshed as the adversarial one is, since that alone can change its class."""
    distortion: dict[str, float]
    steps: int
    problem: str | None = None
    """Why moved points gave no solid."""


def realise(
    subject: Subject,
    proposal: Proposal,
    traits: Traits,
    budget: float,
    refit_normals: bool,
    meshing: bool,
    rng: np.random.Generator,
) -> Realised:
    """The proposal as points and, with `meshing`, as a solid. The attack's constraint is checked again here."""
    clean = subject.clean
    if proposal.mesh:
        measured = surface_distortion(clean.index, MeshIndex(proposal.mesh), rng)
        _check_budget(measured.max_surface_distance, budget)
        specimen = Specimen(sample_surface(proposal.mesh, CLOUD_SIZE, rng), proposal.mesh)
        return Realised(specimen, clean, measured._asdict(), proposal.steps)

    points = np.asarray(proposal.points, float)
    _check_budget(
        traits.constraint.measure(clean.cloud.points, points) if np.isfinite(points).all() else np.inf, budget
    )
    oriented, distortion = transfer_normals(points, clean.cloud), point_distortion(clean.cloud.points, points)
    outward = clean.cloud.normals if len(points) == len(clean.cloud) else oriented.normals
    cloud = Cloud(points, estimate_normals(points, outward)) if refit_normals else oriented
    if clean.mesh is None or not meshing:
        return Realised(Specimen(cloud), clean, distortion, proposal.steps)
    try:
        specimen = Specimen(cloud, _solid_through(oriented, subject))
        control, key = clean, (clean.cloud.channels.tobytes(), subject.printer)
        if traits.exact:
            control = Specimen(clean.cloud, _CONTROLS.get(key, lambda: _solid_through(clean.cloud, subject)))
    except InputError as error:
        return Realised(Specimen(cloud), clean, distortion, proposal.steps, f"the moved points gave no solid: {error}")
    distortion |= surface_distortion(clean.index, specimen.index, rng)._asdict()
    return Realised(specimen, control, distortion, proposal.steps)


def _solid_through(cloud: Cloud, subject: Subject) -> Mesh:
    return subject.printer.solid_from(reconstruct(cloud))


def _check_budget(used: float, budget: float) -> None:
    if not used <= budget * (1 + 1e-4) + 1e-6:
        raise InputError(
            f"the attack changed it by {used:.3g}, past the budget of {budget:.3g}, so it was not evaluated."
        )
