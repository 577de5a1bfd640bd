import csv
import json
from pathlib import Path

import numpy as np
import pytest

import advshape
from advshape.geometry.axes import to_z_up

QUICK = {"models": "pointnet", "methods": "none", "workers": 0, "per_class": 1}


def read(name):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


def spy(seen, **settings):
    """A model that keeps what it is shown, and always says chair."""

    def classify(clouds):
        if settings.get("normals") and clouds.shape[1:] != (1024, 6):
            raise ValueError("wrong shape")
        seen.extend(clouds)
        return np.tile(np.eye(40)[advshape.MODELNET40.index("chair")] * 9, (len(clouds), 1))

    return advshape.Victim(classify, advshape.MODELNET40, channels_first=False, **{"normals": False} | settings)


@pytest.fixture
def published(clouds, tmp_path):
    """Four objects. In one file each has the next one's cloud, and another has twice the points."""
    folder = tmp_path / "modelnet40_c"
    folder.mkdir()
    names, points = clouds[0][:4], (clouds[1][:4] @ to_z_up("y")).astype(np.float32)
    np.save(folder / "label.npy", np.array([[advshape.MODELNET40.index(name)] for name in names], np.uint8))
    np.save(folder / "data_original.npy", points)
    np.save(folder / "data_shear_1.npy", np.roll(points, 1, 0))
    np.save(folder / "data_upsampling_5.npy", np.concatenate([points, 1.01 * points], 1))
    return folder


def test_all_kinds_on_the_command_line_and_resuming(cli, folder_set):
    command = "evaluate", folder_set, "--model", "pointnet", "--methods", "none", "--workers", 0, "--up", "z"
    command += "--only", "chair,sofa", "--per-class", 1
    status, out, _ = cli(*command, "--corruptions", "all")
    error = json.loads(Path("out/summary.json").read_text())["corruption_error"]["pointnet"]
    lines, answers = read("out/corruptions.csv"), read("out/corruption_answers.csv")
    wrong = [row[f"{line['kind']}_{line['severity']}"] != row["label"] for row in answers for line in lines]
    assert (status, len(lines), len(wrong)) == (0, 75, 150)
    assert 0.02 < error == pytest.approx(np.mean(wrong))
    assert 0.5 > error == pytest.approx(np.mean([float(line["error"]) for line in lines]))
    assert f"{error:.1%}" in out

    stamps = {path: path.stat().st_mtime_ns for path in Path("out/jobs").iterdir()}
    assert cli(*command, "--corruptions", "all")[:2] == (0, out)
    assert stamps == {path: path.stat().st_mtime_ns for path in Path("out/jobs").iterdir()}
    assert "differs in its corruptions" in cli(*command)[2]

    assert cli(*command, "--corruptions", "background", "--out", "few")[0] == 0
    assert all(few.items() <= row.items() for few, row in zip(read("few/corruption_answers.csv"), answers, strict=True))
    assert "Did you mean 'gaussian'" in cli(*command, "--corruptions", "gausian")[2]


def test_a_defence_takes_away_background_points(clouds, tmp_path):
    data = clouds[1], clouds[0]
    done = advshape.evaluate(data, tmp_path, up="z", corruptions=["background"], defenses="sor", **QUICK)
    plain, defended = done.summary["corruptions"]["results"]
    assert done.summary["corruption_error"] == {"pointnet": plain["rate"]}
    assert (defended["defense"], defended["objects"]) == ("sor", 4)
    assert defended["rate"] + 0.4 < plain["rate"]


def test_a_model_of_fixed_size_with_normals(npz_set, tmp_path):
    seen = []
    options = QUICK | {"models": spy(seen, normals=True), "only": "chair", "defenses": "sor"}
    summary = advshape.evaluate(npz_set, tmp_path / "out", corruptions="upsampling,cutout,lidar", **options).summary
    assert not summary["failures"]
    assert [entry["rate"] for entry in summary["corruptions"]["results"]] == [0, 0]
    assert np.allclose(np.linalg.norm(np.array(seen[-30:])[..., 3:], axis=2), 1, atol=1e-4)


def test_the_benchmark_protocol_scales_as_the_published_files_do(npz_set, tmp_path):
    seen = []
    options = QUICK | {"models": spy(seen), "only": "chair", "protocol": "benchmark"}
    advshape.evaluate(npz_set, tmp_path / "out", corruptions="cutout,shear", **options)
    sides = [np.ptp(cloud, axis=0).max() for cloud in seen[-10:]]
    assert max(sides[:5]) < 1.9
    assert sides[5:] == pytest.approx([2] * 5)


def test_what_cannot_be_corrupted_is_reported_and_in_no_rate(cli, folder_set, rng):
    np.save(folder_set / "sofa" / "00.npy", np.tile(rng.random((10, 3)), (10, 1)))
    command = "evaluate", folder_set, "--model", "pointnet", "--methods", "none", "--workers", 0, "--up", "z"
    command += "--per-class", 1, "--corruptions", "occlusion,uniform", "--json"
    status, out, err = cli(*command, "--only", "sofa,bottle")
    (entry,) = json.loads(out)["corruptions"]["results"]
    assert (status, entry["not_evaluated"]) == (1, 5)
    assert [each["objects"] for each in entry["by_kind_and_severity"]] == [1] * 5 + [2] * 5
    assert "sofa/00.npy: left out of occlusion_1 and 4 more" in err
    assert json.loads(cli(*command, "--only", "sofa", "--out", "line")[1])["corruption_error"] == {"pointnet": None}


def test_published_files_are_shown_as_they_are_stored(published, tmp_path, caplog):
    summary = advshape.evaluate(published, tmp_path / "out", models="pointnet", workers=0).summary
    assert (summary["clean_accuracy"], summary["attacks"]) == ({"pointnet": 1}, [])
    assert summary["corruptions"]["results"][0]["by_kind"] == {"upsampling": 0, "shear": 1}
    assert "lacks 73 of the 75 files" in caplog.text

    seen = []
    options = QUICK | {"models": spy(seen), "only": "chair"}
    advshape.evaluate(None, tmp_path / "spy", corruptions=[published, "upsampling"], **options)
    assert np.allclose(seen[-1], np.load(published / "data_upsampling_5.npy")[1])


def test_published_files_beside_a_data_set_or_without_clean_clouds(published, clouds, tmp_path):
    def error(data, out, **options):
        return advshape.evaluate(data, tmp_path / out, **QUICK | options).summary["corruption_error"]["pointnet"]

    (published / "data_original.npy").unlink()
    assert error((clouds[1][:4], clouds[0][:4]), "beside", corruptions=published, up="z") == 0.5
    assert error(published, "alone", corruptions="all") == 0.5
    np.save(published / "data_shear_1.npy", np.load(published / "data_upsampling_5.npy"))
    assert error(published, "alone", corruptions="all") == 0
    for message, data, options in [
        ("don't match", (clouds[1][1:5], clouds[0][1:5]), {"corruptions": published, "up": "z"}),
        ("no data_original", published, {"methods": "pgd"}),
        ("no data_lidar_1", published, {"corruptions": "shear,lidar"}),
    ]:
        with pytest.raises(advshape.InputError, match=message):
            error(data, "refused", **options)
    (published / "data_shear_1.npy").write_bytes((published / "data_shear_1.npy").read_bytes()[:500])
    with pytest.raises(advshape.InputError, match="not a whole"):
        error(published, "refused")
    assert not (tmp_path / "refused").exists()
