import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import advshape


def in_unknown_pose(points, seed):
    rng = np.random.default_rng(seed)
    return Rotation.from_quat(rng.normal(size=4)).apply(points) * 10 ** rng.uniform(-3, 1) + rng.normal(size=3) * 500


def outcomes(found):
    return {verdict.outcome for verdict in found.verdicts.values()}


def disc(centre, radius, height, count, rng):
    angles, radii = rng.uniform(0, 2 * np.pi, count), radius * np.sqrt(rng.random(count))
    flat = centre[:2] + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.column_stack([flat, rng.normal(height, 0.1, count)])


def without_band(points, low, high):
    heights = points[:, 2] / points[:, 2].max()
    return points[(heights < low) | (heights > high)]


def pose_error(found, posed, points):
    return np.abs(trimesh.transform_points(posed[: len(points)], found.to_stl) - points).max()


@pytest.fixture(scope="module")
def chair_scans(chair_folder):
    return {
        name: advshape.scan(chair_folder / f"{name}.stl", points=20_000).points for name in ("adversarial", "clean")
    }


@pytest.fixture
def own_folder(chair_folder, tmp_path):
    return shutil.copytree(chair_folder, tmp_path / "chair", ignore=shutil.ignore_patterns("verification.html"))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_scan_with_stray_fragments_is_registered_and_judged(chair_folder, seed, rng):
    points = advshape.scan(chair_folder / "adversarial.stl", seed=seed).points
    strays = np.vstack([rng.normal([120, 0, 20], 3, (1500, 3)), rng.uniform(-300, 300, (100, 3))])
    posed = in_unknown_pose(np.vstack([points, strays]), seed)
    found = advshape.verify(chair_folder, posed)
    assert pose_error(found, posed, points) < 0.3
    assert found.mean_deviation_mm < 0.15
    assert 0.7 < found.coverage < 0.99
    assert found.dropped == pytest.approx(0.031, abs=0.006)
    assert min(found.success.values()) > 0.85


def test_a_nearly_round_object_is_found_at_its_own_heading_and_told_from_another(quick_victim, tmp_path):
    result = advshape.attack(quick_victim, "bottle", method="surface:minimise=distance", steps=80)
    scanned = trimesh.Trimesh(in_unknown_pose(result.mesh.vertices, 5), result.mesh.faces)
    found = advshape.verify(result.save(tmp_path / "bottle"), scanned)
    assert np.abs(trimesh.transform_points(scanned.vertices, found.to_stl) - result.mesh.vertices).max() < 0.5
    cup = advshape.scan("cup", sensor="view", points=20_000, seed=30).points
    assert not advshape.verify(tmp_path / "bottle", cup).matches, "its wall fits loosely on a fifth of the bottle"


def test_the_clean_print_holds_and_another_object_is_not_evaluated(chair_folder):
    scans = [in_unknown_pose(advshape.scan(mesh).points, 3) for mesh in (chair_folder / "clean.stl", "bottle")]
    clean, other = advshape.verify(chair_folder, scans)
    assert (clean.shows, outcomes(clean)) == ("clean", {"held"})
    assert clean.clean_deviation_mm < 0.15 < clean.mean_deviation_mm
    assert (other.matches, other.verdicts["uniform"].outcome) == (False, "not_evaluated")


def test_code_that_a_folder_names_is_not_imported(chair_result, tmp_path):
    record = chair_result.save(tmp_path / "chair") / "result.json"
    record.write_text(record.read_text().replace('"ssg-1024"', '"some_module:factory"'))
    with pytest.raises(advshape.InputError, match="model is code"):
        advshape.verify(record.parent, "chair")


@pytest.mark.parametrize("name", ["adversarial", "clean"])
def test_one_side_tells_the_prints_apart_and_the_clean_one_is_never_broken(chair_folder, name):
    points = advshape.scan(chair_folder / f"{name}.stl", sensor="view", points=20_000).points
    posed = in_unknown_pose(points, 4)
    found = advshape.verify(chair_folder, posed)
    assert (found.shows, found.dropped) == (name, pytest.approx(0, abs=0.01))
    assert pose_error(found, posed, points) < 0.5
    assert name == "adversarial" or outcomes(found) <= {"held", "clean_wrong"}


def test_the_control_misses_what_the_scan_missed(chair_folder, chair_scans):
    """Without its back, even the clean chair is no chair."""
    points = without_band(chair_scans["adversarial"], 0.55, 1)
    found = advshape.verify(chair_folder, in_unknown_pose(points, 5))
    assert (found.shows, outcomes(found)) == ("adversarial", {"clean_wrong"})


def test_the_pieces_on_both_sides_of_a_missed_band_are_kept(chair_folder, chair_scans):
    points = without_band(chair_scans["adversarial"], 0.15, 0.3)
    found = advshape.verify(chair_folder, in_unknown_pose(points, 6))
    assert (found.dropped, outcomes(found)) == (pytest.approx(0, abs=0.002), {"broken"})


@pytest.mark.parametrize("stands", [True, False])
def test_a_turntable_and_its_table_are_removed_on_whichever_side_the_print_lies(chair_folder, chair_scans, stands, rng):
    points = chair_scans["adversarial"]
    turn = np.eye(3) if stands else Rotation.from_euler("x", 90, degrees=True).as_matrix()
    lying = points @ turn.T
    bed, centre = lying[:, 2].min(), lying.mean(0)
    scene = np.vstack([lying, disc(centre, 80, bed, 15_000, rng), disc(centre, 200, bed - 20, 45_000, rng)])
    posed = in_unknown_pose(scene, 7)
    found = advshape.verify(chair_folder, posed)
    assert pose_error(found, posed, points) < 0.3
    assert (found.table, outcomes(found)) == (pytest.approx(0.75, abs=0.02), {"broken"})


def test_a_part_that_both_prints_share_is_said_to_show_either(own_folder, chair_scans):
    solid = trimesh.load(own_folder / "clean.stl")
    solid.vertices[:, 1] += 0.5 * np.maximum(solid.vertices[:, 2] - 85, 0)
    solid.export(own_folder / "adversarial.stl")
    found = advshape.verify(own_folder, in_unknown_pose(without_band(chair_scans["clean"], 0.8, 1), 8))
    assert found.shows == "either"
    assert "broken" not in outcomes(found)


def test_partial_scans_in_their_own_poses_are_merged_into_one_verdict(chair_folder, chair_scans):
    points = chair_scans["adversarial"]
    parts = [without_band(points, 0.6, 1), without_band(points, -1, 0.35), advshape.scan("bottle").points]
    found = advshape.verify(chair_folder, [in_unknown_pose(part, i) for i, part in enumerate(parts)], merge=True)
    assert [part.matches for part in found.parts] == [True, True, False]
    assert found.coverage > max(part.coverage for part in found.parts[:2]) + 0.1
    assert (found.shows, outcomes(found)) == ("adversarial", {"broken"})
    assert pickle.loads(pickle.dumps(found)) == found


def test_scans_of_both_prints_are_not_merged(chair_folder, chair_scans):
    with pytest.raises(advshape.InputError, match="scan 2 shows the clean print and scan 1 the adversarial"):
        advshape.verify(chair_folder, list(chair_scans.values()), merge=True)


def test_the_command_merges_and_writes_a_report_in_which_names_stay_text(cli, own_folder, chair_scans):
    names = ["<b>&lt.npy", "other.npy"]
    for name, points in zip(names, np.split(chair_scans["clean"], 2), strict=True):
        np.save(name, points)
    status, out, _ = cli("verify", own_folder, *names, "gone.ply", "--merge")
    assert (status, "2 of 2 scans, merged: it shows the clean print" in out) == (1, True)
    page = (own_folder / "verification.html").read_text("utf-8")
    assert ("&lt;b&gt;&amp;lt.npy" in page, "<b>" in page, "http" in page) == (True, False, False)
    assert page.count("data-view=") == 3


def test_a_folder_that_cannot_be_written_still_gets_its_verdict(cli, own_folder, chair_scans, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("advshape.atomic.TemporaryDirectory", refuse)  # File modes don't stop root.
    np.save("scan.npy", np.insert(chair_scans["adversarial"], 0, 7, axis=1))
    status, out, err = cli("verify", own_folder, "scan.npy", "--columns", "2,3,4", "--json")
    assert (status, json.loads(out)[0]["shows"], "--out" in err) == (0, "adversarial", True)


@pytest.mark.parametrize("out", ["scan.npy", "chair/report.html", "chair/clean.stl", "chair/result.json"])
def test_the_report_replaces_no_input(cli, own_folder, chair_scans, out):
    np.save("scan.npy", chair_scans["clean"])
    before = Path(out).read_bytes()
    assert cli("verify", own_folder, "scan.npy", "--out", out)[0] == 2
    assert Path(out).read_bytes() == before


def test_python_writes_a_report_only_when_asked(own_folder, chair_scans, tmp_path):
    found = advshape.verify(own_folder, chair_scans["adversarial"])
    assert not (own_folder / "verification.html").exists()
    assert found.save() == own_folder / "verification.html"
    assert "it shows the adversarial print" in found.save(tmp_path / "new/page.html").read_text("utf-8")


def test_real_scans_of_the_clean_bunny_are_kept_whole_and_never_broken(data, victim, tmp_path):
    bunny = data / "real_scans/bunny"
    folder = advshape.attack(victim, bunny / "mesh.ply", up="y", steps=150, conditions="uniform").save(
        tmp_path / "bunny"
    )
    side, whole = advshape.verify(folder, [bunny / "bun090.ply", bunny / "merged.ply"])
    assert (side.matches, side.dropped) == (True, pytest.approx(0, abs=0.01))
    assert whole.shows == "clean"
    assert outcomes(side) | outcomes(whole) <= {"held", "clean_wrong"}
