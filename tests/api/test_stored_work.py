"""Stored results are never stale, merged or lost."""

import json
import os
import pickle
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import advshape
from advshape.attacks.base import Proposal
from advshape.attacks.batch import PointAttack

CLEAN = {"methods": "none", "workers": 0, "allow_low_accuracy": True}
PGD = {"models": "pointnet", "methods": "pgd", "conditions": "exact", "per_class": 1, "workers": 0}


def accuracy(done):
    return next(iter(done.summary["clean_accuracy"].values()))


def jobs(folder):
    return {path.name: path.stat().st_mtime_ns for path in Path(folder, "jobs").iterdir()}


def test_weights_that_change_in_place_get_new_results(npz_set, tmp_path):
    victim = advshape.load_victim("pointnet")
    assert accuracy(advshape.evaluate(npz_set, tmp_path / "out", models=victim, **CLEAN)) == 1
    for weight in victim.module.parameters():
        weight.data.normal_()
    with pytest.raises(advshape.InputError, match="differs in its models"):
        advshape.evaluate(npz_set, tmp_path / "out", models=victim, **CLEAN)
    assert accuracy(advshape.evaluate(npz_set, tmp_path / "out", models=victim, overwrite=True, **CLEAN)) < 0.3


class Reordered(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.order = inner, list(range(40))

    def forward(self, clouds):
        return self.inner(clouds)[:, self.order]


def test_a_list_attribute_is_part_of_the_model(npz_set, tmp_path, quick_victim):
    victim = advshape.Victim(Reordered(quick_victim.module).eval(), quick_victim.classes, any_heading=True)
    assert accuracy(advshape.evaluate(npz_set, tmp_path / "out", models=victim, **CLEAN)) == 1
    before = jobs(tmp_path / "out")
    advshape.evaluate(npz_set, tmp_path / "out", models=victim, **CLEAN)
    assert jobs(tmp_path / "out") == before
    victim.module.order.reverse()
    with pytest.raises(advshape.InputError, match="differs in its models"):
        advshape.evaluate(npz_set, tmp_path / "out", models=victim, **CLEAN)


NOTEBOOK = """
from advshape.attacks.base import Proposal
def amount():
    return {}
class Mine:
    exact = True
    def run(self, task):
        return Proposal(1, points=task.cloud.points + amount())
"""


def test_a_helper_that_a_notebooks_attack_calls_is_part_of_it(npz_set, tmp_path):
    def evaluate(amount, **options):
        exec(NOTEBOOK.format(amount), cell := {"__name__": "notebook"})
        return advshape.evaluate(npz_set, tmp_path / "out", **PGD | {"methods": cell["Mine"]()}, **options)

    assert evaluate(0.01).rows == evaluate(0.01).rows
    with pytest.raises(advshape.InputError, match="differs in its methods"):
        evaluate(0.02)
    assert evaluate(0.02, overwrite=True).rows[0]["max_coordinate_shift"] == pytest.approx(0.02)


def test_what_cannot_be_hashed_is_never_reused(npz_set, tmp_path):
    def keep_a_share(points):
        return points[: int(os.environ["KEPT_POINTS"])]

    def right_behind_it(kept):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KEPT_POINTS", str(kept))
            done = advshape.evaluate(npz_set, tmp_path / "out", models="pointnet", defenses=keep_a_share, **CLEAN)
        return done.summary["clean"][1]["correct"]

    assert right_behind_it(1024) == 12 > right_behind_it(32)


def test_modules_without_weights_have_hashes_of_their_own():
    assert len({advshape.Victim(module, "abc").sha256 for module in (nn.Softmax(1), nn.Softmax(2), nn.ReLU())}) == 3


class Keep:
    is_random = False

    def __init__(self, count):
        self.count = count

    def purify(self, points, rng):
        return points[: self.count]


def test_plug_ins_of_one_name_get_a_row_each(npz_set, tmp_path):
    defenses = [Keep(1024), Keep(32), lambda points: points, lambda points: points[:32]]
    done = advshape.evaluate(npz_set, tmp_path / "out", models="pointnet", defenses=defenses, **CLEAN)
    right = [entry["correct"] for entry in done.summary["clean"]]
    assert right[0] == right[1] == right[3] == 12 > right[2] == right[4]

    class Shift:
        exact = True

        def __init__(self, amount):
            self.amount = amount

        def run(self, task):
            return Proposal(1, points=task.cloud.points + self.amount)

    done = advshape.evaluate(npz_set, tmp_path / "two", **PGD | {"methods": [Shift(0.01), Shift(0.02)]})
    shifts = [attack["distortion"]["max_coordinate_shift"]["max"] for attack in done.summary["attacks"]]
    assert shifts == pytest.approx([0.01, 0.02])


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_no_command_replaces_its_input(cli, npz_set, chair_result, overwrite):
    Path("theirs").mkdir()
    Path("theirs/adversarial.npz").write_bytes(npz_set.read_bytes())
    chair_result.save("out/clean")
    Path("m.safetensors").write_bytes(
        (Path(advshape.__file__).parent / "models/weights/pointnet.safetensors").read_bytes()
    )
    Path("a.ply").write_bytes(Path("out/clean/adversarial.ply").read_bytes())
    for kept, *command in (
        ("theirs/adversarial.npz", "evaluate", npz_set, "--adversarial", "theirs/adversarial.npz", "--out", "theirs"),
        ("out/clean/clean.stl", "attack", "out/clean/clean.stl", "--steps", 1),
        ("m.safetensors", "train", npz_set, "--start-from", "m.safetensors", "--out", "m.safetensors"),
        ("a.ply", "scan", "a.ply", "--out", "a.ply"),
    ):
        before = Path(kept).read_bytes()
        status, _, err = cli(*command, *overwrite)
        assert (status, "is an input" in err, Path(kept).read_bytes()) == (2, True, before)


def test_one_run_owns_a_folder_at_a_time(npz_set, tmp_path):
    started, finish = threading.Event(), threading.Event()

    class Waiting:
        exact = True

        def run(self, task):
            started.set()
            assert finish.wait(60)
            return Proposal(0, points=task.cloud.points)

    first = threading.Thread(
        target=advshape.evaluate, args=(npz_set, tmp_path / "out"), kwargs=PGD | {"methods": Waiting()}
    )
    first.start()
    try:
        assert started.wait(60)
        with pytest.raises(advshape.InputError, match="in use by another run"):
            advshape.evaluate(npz_set, tmp_path / "out", overwrite=True, **PGD)
    finally:
        finish.set()
        first.join()
    assert json.loads((tmp_path / "out/summary.json").read_text())["attacks"][0]["method"] == "waiting"


def test_an_upgrade_keeps_a_run_and_overwrite_recomputes_it(npz_set, tmp_path):
    import shutil

    advshape.evaluate(npz_set, tmp_path / "out", **PGD)
    before = jobs(tmp_path / "out")
    upgraded = shutil.copytree(Path(advshape.__file__).parent, tmp_path / "upgraded/advshape")
    (upgraded / "errors.py").write_text((upgraded / "errors.py").read_text() + "# A later version.\n")
    code = f"import advshape; advshape.evaluate({str(npz_set)!r}, '../out', **{PGD}); print(advshape.__file__)"
    run = subprocess.run([sys.executable, "-c", code], cwd=upgraded.parent, capture_output=True, text=True)
    assert "upgraded" in run.stdout, run.stderr
    assert jobs(tmp_path / "out") == before

    advshape.evaluate(npz_set, tmp_path / "out", overwrite=True, **PGD)
    again = jobs(tmp_path / "out")
    assert again.keys() == before.keys()
    assert all(again[name] > before[name] for name in before)
    advshape.evaluate(npz_set, tmp_path / "out", overwrite=True, seed=1, **PGD)
    assert not jobs(tmp_path / "out").keys() & before.keys()


@dataclass(frozen=True)
class FailsOnSlimObjects(PointAttack):
    def run_batch(self, batch):
        if batch.clean[..., 0].amax(1).min() < 0.3:
            raise advshape.InputError("the model's gradient is not finite.")
        return batch.proposals(batch.clean, 0)


def test_one_objects_failure_spares_the_rest_of_its_batch(npz_set, tmp_path, monkeypatch):
    monkeypatch.setattr("advshape.trials.setup.Setup.batch_size", 12)
    options = {"methods": FailsOnSlimObjects(), "protocol": "benchmark", "targets": "none", "per_class": 3}
    done = advshape.evaluate(npz_set, tmp_path / "out", **PGD | options)
    assert {row["label"] for row in done.rows if row["error"]} == {"bottle"}


def test_numpy_numbers_are_saved_and_results_can_be_pickled(quick_victim, tmp_path):
    result = advshape.attack(quick_victim, "bottle", steps=np.int64(3), seed=np.int64(3), budget=np.float32(0.125))
    record = json.loads((result.save(tmp_path / "bottle") / "result.json").read_text())
    assert (record["seed"], record["steps"], record["settings"]["budget"]) == (3, 3, 0.125)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_json() == result.to_json()
    assert np.array_equal(copy.mesh.vertices, result.mesh.vertices)


TRAIN = "--out", "m.safetensors", "--architecture", "pointnet", "--points", 64, "--epochs", 1, "--overwrite"


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short"])
def test_training_names_a_damaged_resume_file_and_remakes_its_cache(cli, folder_set, content):
    assert cli("train", folder_set, *TRAIN)[0] == 0
    weights = Path("m.safetensors").read_bytes()
    for entry in Path(".advshape-samples").glob("*.npy"):
        entry.write_bytes(content[:2])
    assert (cli("train", folder_set, *TRAIN)[0], Path("m.safetensors").read_bytes()) == (0, weights)
    Path("m.safetensors.resume").write_bytes(content)
    status, _, err = cli("train", folder_set, *TRAIN)
    assert (status, "m.safetensors.resume is damaged" in err) == (2, True)


def test_training_on_a_full_disk_says_so(cli, folder_set):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    cli("train", folder_set, *TRAIN)  # Kernels and samples are cached first.
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        status, _, err = cli("train", folder_set, *TRAIN)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, "m.safetensors.resume: File too large" in err) == (2, True)


def test_a_model_is_judged_as_it_is_now_and_left_as_it_was(quick_victim):
    victim = advshape.Victim(nn.Sequential(quick_victim.module, nn.Softmax(1)).eval(), quick_victim.classes)
    before = dict(vars(victim))
    first = advshape.attack(victim, "bottle", method="fgm", protocol="benchmark")
    assert vars(victim) == before
    del victim.module[1]
    again = advshape.attack(victim, "bottle", method="fgm", protocol="benchmark")
    torch.testing.assert_close(again.points, first.points, atol=1e-4, rtol=0)
