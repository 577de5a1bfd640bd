import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import advshape


def in_unknown_pose(points, seed):
    rng = np.random.default_rng(seed)
    return Rotation.from_quat(rng.normal(size=4)).apply(points) * 10 ** rng.uniform(-3, 1) + rng.normal(size=3) * 500


@pytest.mark.parametrize("seed", [1, 2])
def test_a_scan_with_stray_fragments_is_registered_and_judged(chair_folder, seed, rng):
    points = advshape.scan(chair_folder / "adversarial.stl", seed=seed).points
    strays = np.vstack([rng.normal([120, 0, 20], 3, (1500, 3)), rng.uniform(-300, 300, (100, 3))])
    posed = in_unknown_pose(np.vstack([points, strays]), seed)
    found = advshape.verify(chair_folder, posed)
    assert np.abs(trimesh.transform_points(posed[: len(points)], found.to_stl) - points).max() < 0.3
    assert found.mean_deviation_mm < 0.15
    assert 0.7 < found.coverage < 0.99
    assert found.dropped == pytest.approx(0.031, abs=0.006)
    assert min(found.success.values()) > 0.85


def test_a_nearly_round_object_is_found_at_its_own_heading(quick_victim, tmp_path):
    result = advshape.attack(quick_victim, "bottle", steps=80)
    scanned = trimesh.Trimesh(in_unknown_pose(result.mesh.vertices, 5), result.mesh.faces)
    found = advshape.verify(result.save(tmp_path / "bottle"), scanned)
    assert np.abs(trimesh.transform_points(scanned.vertices, found.to_stl) - result.mesh.vertices).max() < 0.5


def test_the_clean_print_holds_and_another_object_is_not_evaluated(chair_folder):
    scans = [in_unknown_pose(advshape.scan(mesh).points, 3) for mesh in (chair_folder / "clean.stl", "bottle")]
    clean, other = advshape.verify(chair_folder, scans)
    assert clean.verdicts["uniform"].outcome != "broken"
    assert (other.matches, other.verdicts["uniform"].outcome) == (False, "not_evaluated")


def test_code_that_a_folder_names_is_not_imported(chair_result, tmp_path):
    record = chair_result.save(tmp_path / "chair") / "result.json"
    record.write_text(record.read_text().replace('"ssg-1024"', '"some_module:factory"'))
    with pytest.raises(advshape.InputError, match="model is code"):
        advshape.verify(record.parent, "chair")
