import numpy as np
import pytest

from advshape.geometry.counterparts import carried_over
from advshape.geometry.mesh import Mesh, lengths
from advshape.geometry.reference import Reference


@pytest.mark.parametrize("shares_faces", [True, False])
def test_a_scan_is_carried_over_with_its_part_its_density_and_its_noise(solid, shares_faces, rng):
    clean = solid("chair")
    bent = clean.vertices + 0.06 * np.sin(2 * clean.vertices[:, [2, 0, 1]])
    faces = clean.faces if shares_faces else rng.permutation(clean.faces)
    source, target = Reference(Mesh(bent, faces), rng), Reference(clean, rng)
    seen = source.samples[rng.random(len(source.samples)) < source.samples.normals[:, 0]]
    noise = rng.normal(0, 0.003, (len(seen), 1))
    scan = seen.points + noise * seen.normals
    control = carried_over(scan, source, target)
    assert lengths(control.points - scan).max() < 0.15
    assert np.mean(control.normals[:, 0] > -0.5) > 0.99, "no point goes to a leg's far side"
    assert target.index.distances(control.points).mean() == pytest.approx(np.abs(noise).mean(), rel=0.1)
