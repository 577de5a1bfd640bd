import json

import h5py
import numpy as np
import pytest
import trimesh

import advshape
from advshape.models.model_file import read_model
from advshape.training.augment import augmented
from advshape.training.trainer import Trainer

CLASSES = {"flat_box": (3, 3, 0.5), "tall box": (1, 1, 4)}
QUICK = {"architecture": "pointnet", "points": 128, "epochs": 3}


@pytest.fixture
def folder(tmp_path, rng):
    for name, extents in CLASSES.items():
        (tmp_path / "shapes" / name).mkdir(parents=True)
        for index in range(20):
            trimesh.creation.box(extents * rng.uniform(0.8, 1.2, 3)).export(tmp_path / "shapes" / name / f"{index}.stl")
    return tmp_path / "shapes"


@pytest.mark.parametrize("architecture", ["ssg", "pointnet", "dgcnn"])
def test_a_folder_of_shapes_becomes_a_model_that_tells_them_apart(folder, tmp_path, architecture):
    card = advshape.train(
        folder, tmp_path / "m.safetensors", architecture=architecture, points=64, epochs=6, coarse_share=0
    )
    victim = advshape.load_victim(tmp_path / "m.safetensors")
    assert [advshape.classify(victim, trimesh.creation.box(size)).label for size in CLASSES.values()] == list(CLASSES)
    assert len(card["held_out"]) == np.trace(card["accuracy"]["validation"]["confusion"]) == 8
    assert read_model(tmp_path / "m.safetensors")[1]["held_out"] == card["held_out"]


def test_an_interrupted_run_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    advshape.train(folder, tmp_path / "whole.safetensors", **QUICK)
    run_epoch, epochs = Trainer.run_epoch, []

    def interrupted_once(trainer):
        epochs.append(trainer.epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return run_epoch(trainer)

    monkeypatch.setattr(Trainer, "run_epoch", interrupted_once)
    monkeypatch.setattr("advshape.formats.items.load_shape", None)  # The samples must come from the cache.
    with pytest.raises(KeyboardInterrupt):
        advshape.train(folder, tmp_path / "cut.safetensors", **QUICK)
    with pytest.raises(advshape.InputError, match="other data or settings"):
        advshape.train(folder, tmp_path / "cut.safetensors", **QUICK, rate=0.1)
    advshape.train(folder, tmp_path / "cut.safetensors", **QUICK)
    assert epochs == [0, 1, 2, 2]
    assert (tmp_path / "cut.safetensors").read_bytes() == (tmp_path / "whole.safetensors").read_bytes()


def test_fine_tuning_starts_from_the_given_model(tmp_path, quick_victim, rng):
    names = ["chair", "sofa", "bottle", "monitor"] * 16
    shapes = [advshape.load_shape(name) for name in names]
    with h5py.File(tmp_path / "ply_data_train0.h5", "w") as file:
        file["data"] = [shape.sample(1024, rng).points[:, [0, 2, 1]] * [1, 1, -1] for shape in shapes]
        file["label"] = [[quick_victim.class_index(name)] for name in names]
    (tmp_path / "shape_names.txt").write_text("\n".join(quick_victim.classes))
    advshape.train(tmp_path, tmp_path / "m.safetensors", start_from="pointnet", epochs=1, rate=1e-5)
    assert advshape.classify(advshape.load_victim(tmp_path / "m.safetensors"), "table").label == "table"


def test_the_command_reports_bad_files_and_keeps_an_existing_model(folder, cli):
    (folder / "tall box" / "broken.stl").write_text("junk")
    command = "train", folder, "--out", "m.safetensors", "--architecture", "pointnet", "--points", 64, "--epochs", 1
    status, out, err = cli(*command, "--json")
    assert (status, json.loads(out)["classes"]) == (0, list(CLASSES))
    assert "broken.stl" in err
    assert cli(*command)[0] == 2


def test_augmentation_can_drop_inner_surfaces(rng):
    directions = rng.normal(size=(2048, 3)).astype(np.float32)
    shells = directions / np.linalg.norm(directions, axis=1, keepdims=True) * np.float32([[1], [1], [1], [0.3]] * 512)
    inner = [np.mean(np.linalg.norm(augmented(shells, 1024, share, rng), axis=1) < 0.4) for share in (0, 1)]
    assert inner[0] > 0.2
    assert inner[1] < inner[0] / 2
