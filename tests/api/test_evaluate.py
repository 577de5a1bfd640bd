import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch

import advshape
from advshape.geometry.axes import to_z_up

QUICK = "--model", "pointnet", "--methods", "pgd", "--points-only", "--workers", 0
TO_THE_BOUNDARY = "pgd:confidence=0"


def read(folder="out"):
    with Path(folder, "results.csv").open(newline="") as file:
        return json.loads(Path(folder, "summary.json").read_text()), list(csv.DictReader(file))


def test_only_classifying(cli, folder_set):
    (folder_set / "sofa" / "03.npy").rename(folder_set / "chair" / "03.npy")
    assert cli("evaluate", folder_set, "--methods", "none", "--model", "pointnet,ssg-1024", "--workers", 0)[0] == 0
    summary, rows = read()
    assert summary["clean_accuracy"] == {"pointnet": 11 / 12, "ssg-1024": 11 / 12}
    assert len(rows) == 24


def test_the_benchmark_protocol_and_judging_its_export(cli, npz_set, quick_victim):
    command = "evaluate", npz_set, "--model", "pointnet", "--workers", 0
    status, out, _ = cli(*command, "--methods", "pgd:steps=120,budget=3", "--protocol", "benchmark")
    (summary, rows), given, made = read(), np.load(npz_set), np.load("out/adversarial.npz")
    assert (status, "benchmark protocol" in out) == (0, True)
    assert all(np.array_equal(made[key], given[key]) for key in ("test_label", "target_label"))
    assert np.linalg.norm(made["test_pc"] - given["test_pc"], axis=(1, 2)).max() <= 3.001
    answers = quick_victim.module(torch.from_numpy(made["test_pc"])).argmax(1).numpy()
    assert summary["results"][0]["success"]["rate"] == np.mean(answers == given["target_label"]) > 0.7

    assert cli(*command, "--adversarial", "out/adversarial.npz", "--out", "again")[0] == 0
    assert [row["exact_answer"] for row in read("again")[1]] == [row["exact_answer"] for row in rows]


def test_defences_meet_unaware_and_adaptive_attacks_and_show_their_clean_accuracy(npz_set, tmp_path):
    options = {
        "methods": TO_THE_BOUNDARY,
        "defenses": "sor-squared,siv:copies=2",
        "protocol": "benchmark",
        "targets": "none",
        "steps": 15,
    }
    summary = advshape.evaluate(npz_set, tmp_path / "out", models="pointnet", per_class=1, workers=0, **options).summary
    behind = [e for e in summary["results"] if (e["defense"], e["method"]) == ("sor-squared", TO_THE_BOUNDARY)]
    unaware, adaptive = (
        next(e["success"]["rate"] for e in behind if e["knew_defense"] == knew) for knew in (False, True)
    )
    assert unaware < adaptive == 1
    assert [entry["defense"] for entry in summary["clean"]] == ["none", "sor-squared", "siv:copies=2"]
    assert summary["thresholds"]["pointnet"]["siv:copies=2"][0] > 0
    assert "noise:limit=l2" in {entry["method"] for entry in summary["attacks"]}


def test_transfer(npz_set, tmp_path):
    options = {"methods": TO_THE_BOUNDARY, "conditions": "exact", "per_class": 1, "workers": 0}
    done = advshape.evaluate(npz_set, tmp_path / "out", models="pointnet,ssg-1024", transfer=True, **options)
    rates = {(entry["attacked"], entry["model"]): entry["success"]["rate"] for entry in done.summary["results"]}
    assert rates["pointnet", "ssg-1024"] < rates["pointnet", "pointnet"] == rates["ssg-1024", "ssg-1024"] == 1
    assert (len(rates), len(list(done.folder.glob("*.npz")))) == (4, 2)


def test_the_gate_and_a_bad_object(cli, folder_set, monkeypatch):
    monkeypatch.setattr("advshape.attacks.standard.points.QUERIES", 50)
    gate = "evaluate", folder_set, *QUICK, "--per-class", 1, "--min-robust-accuracy", 0.5
    assert cli(*gate, "--out", "broken")[0] == 3
    tiny = *gate, "--budget", 1e-4, "--only", "chair"
    assert cli(*tiny)[0] == 0
    (folder_set / "chair" / "00.off").write_text("junk")
    status, _, err = cli(*tiny, "--per-class", 2, "--overwrite")
    assert (status, "chair/00.off" in err, read()[0]["gate"]["complete"]) == (3, True, False)
    assert cli("evaluate", folder_set, *QUICK, "--per-class", 1, "--out", "ungated")[0] == 1
    assert [row["exact_outcome"] for row in read("ungated")[1]] == ["broken", "not_evaluated", "broken", "broken"]
    assert np.load("ungated/adversarial.npz")["evaluated"].tolist() == [True, False, True, True]


def test_changed_settings_code_or_data_are_never_mixed_with_old_results(cli, folder_set):
    plug_in = "class Keep:\n    def purify(self, points, rng):\n        return points[:{}]\n"
    Path("keep.py").write_text(plug_in.format(1000))
    command = "evaluate", folder_set, *QUICK, "--per-class", 1, "--defenses", "keep:Keep", "--unaware"
    assert cli(*command)[0] == 0
    before = Path("out/results.csv").read_text()
    assert (cli(*command)[0], Path("out/results.csv").read_text()) == (0, before)
    status, _, err = cli(*command, "--seed", 1)
    assert (status, "differs in its settings" in err, Path("out/results.csv").read_text()) == (2, True, before)
    np.save(folder_set / "bottle" / "00.npy", np.load(folder_set / "sofa" / "03.npy"))
    assert (cli(*command)[0], read()[1][0]["clean_answer"]) == (0, "sofa")
    Path("keep.py").write_text(plug_in.format(900))
    assert "differs in its defenses" in cli(*command)[2]


@pytest.mark.parametrize(
    ("options", "cause"), [(["--up", "z"], "--up y"), (["--classes", "shifted.txt"], "order of its classes")]
)
def test_a_run_that_is_mostly_wrong_stops_and_names_the_cause(cli, npz_set, options, cause):
    Path("shifted.txt").write_text("\n".join(np.roll(advshape.MODELNET40, 1)))
    status, _, err = cli("evaluate", npz_set, *QUICK, *options)
    assert (status, cause in err, Path("out").exists()) == (2, True, False)


def test_the_up_axis_is_decided_once_for_a_folder(cli, folder_set):
    for path in folder_set.rglob("*.npy"):
        np.save(path, np.load(path) @ to_z_up("y"))
    status, _, err = cli("evaluate", folder_set, *QUICK)
    assert (status, "--up y" in err) == (2, True)
    assert cli("evaluate", folder_set, *QUICK, "--up", "y", "--per-class", 1)[0] == 0


def test_a_model_in_metres_is_told_about_the_scale(folder_set, tmp_path, quick_victim):
    for path in folder_set.rglob("*.npy"):
        np.save(path, 1000 * np.load(path))
    victim = advshape.Victim(quick_victim.module, quick_victim.classes, preprocessing="centred", any_heading=True)
    with pytest.raises(advshape.InputError, match="the scale"):
        advshape.evaluate(folder_set, tmp_path / "out", models=victim, methods="pgd", up="z", workers=0)


def test_reproduce(tmp_path, folder_set, monkeypatch):
    from advshape.paper.protocol import _QUICK, _Effort

    monkeypatch.setattr(
        "advshape.paper.protocol._QUICK", _Effort(1, 1, "knn:steps=60,rate=0.02", "surface:steps=2", 2, _QUICK.is_quick)
    )
    for name in ("chair", "monitor", "sofa"):
        (folder_set / name).rename(folder_set / f".{name}")
    done = advshape.reproduce(folder_set, tmp_path / "out", models="pointnet", quick=True, workers=0)
    assert not done.summary["failures"]
    assert [table.title[:7] for table in done.tables] == [f"Table {number}" for number in range(1, 9)]
    model, target, success, *_ = done.tables[1].rows[0]
    assert (model, target) == ("pointnet", "untargeted")
    assert int(success) > 50
    assert "simulated" in done.tables[7].title
    assert (done.folder / "report.html").read_text().count("<canvas") == 10
