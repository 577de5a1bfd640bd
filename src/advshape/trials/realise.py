"""From what an attack proposes to the object that is judged and exported."""

from typing import NamedTuple

import numpy as np

from advshape.attacks.base import Proposal
from advshape.errors import InputError
from advshape.geometry.cloud import Cloud, sample_surface
from advshape.geometry.mesh import Mesh
from advshape.geometry.normals import estimate_normals, transfer_normals
from advshape.geometry.poisson import reconstruct
from advshape.geometry.queries import MeshIndex
from advshape.judge.distortion import added_roughness, point_distortion, surface_distortion
from advshape.sensing.conditions import Specimen
from advshape.sensing.threat import Threat
from advshape.trials.prepare import Subject, recently_made
from advshape.trials.setup import Setup


class Realised(NamedTuple):
    specimen: Specimen
    control: Specimen
    """The clean object. A sparse cloud is meshed as the adversarial one is, since that alone can change its class."""
    distortion: dict[str, float]
    problem: str | None = None
    """Why moved points gave no solid."""


def realise(proposal: Proposal, subject: Subject, threat: Threat, setup: Setup) -> Realised:
    """The proposal as points and, if solids are judged, as one of those. The threat's constraint is measured again."""
    clean, rng = subject.clean, subject.shape.rng(setup.options.seed, "realise")
    if proposal.mesh:
        measured = _of_solids(clean.index, MeshIndex(proposal.mesh), rng)
        _check_budget(measured["max_surface_distance"], threat.budget)
        specimen = Specimen(sample_surface(proposal.mesh, len(clean.cloud), rng), proposal.mesh)
        return Realised(specimen, clean, measured)

    points = np.asarray(proposal.points, float)
    is_finite = np.isfinite(points).all()
    _check_budget(threat.constraint.measure(clean.cloud.points, points) if is_finite else np.inf, threat.budget)
    distortion = point_distortion(clean.cloud.points, points)
    cloud = oriented = transfer_normals(points, clean.cloud)
    if any(each.classifier.victim.normals for each in (*setup.attacked, *setup.judges)):
        outward = clean.cloud.normals if len(points) == len(clean.cloud) else oriented.normals
        cloud = Cloud(points, estimate_normals(points, outward))
    if clean.mesh is None or not setup.options.wants_solids:
        return Realised(Specimen(cloud), clean, distortion)
    try:
        specimen = Specimen(cloud, _solid_through(oriented, subject))
        control = clean
        if setup.traits.exact:
            key = clean.cloud.channels.tobytes(), subject.printer
            control = Specimen(clean.cloud, recently_made(key, lambda: _solid_through(clean.cloud, subject)))
    except InputError as error:
        return Realised(Specimen(cloud), clean, distortion, f"the moved points gave no solid: {error}")
    return Realised(specimen, control, distortion | _of_solids(clean.index, specimen.index, rng))


def _of_solids(clean: MeshIndex, changed: MeshIndex, rng: np.random.Generator) -> dict[str, float]:
    roughness = added_roughness(clean.mesh, changed.mesh)
    return surface_distortion(clean, changed, rng)._asdict() | {"added_roughness": roughness}


def _solid_through(cloud: Cloud, subject: Subject) -> Mesh:
    return subject.printer.solid_from(reconstruct(cloud))


def _check_budget(used: float, budget: float) -> None:
    if not used <= budget * (1 + 1e-4) + 1e-6:
        raise InputError(
            f"the attack changed it by {used:.3g}, past the budget of {budget:.3g}, so it was not evaluated."
        )
