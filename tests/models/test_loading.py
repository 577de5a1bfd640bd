import os
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch

import advshape
from advshape.catalogue import MODELS
from advshape.geometry.samples import SAMPLES
from advshape.models.checkpoints import read_checkpoint
from advshape.models.model_file import save_model
from advshape.models.zoo.layouts import public_state
from advshape.models.zoo.network import Options
from advshape.models.zoo.pointnet import PointNet
from advshape.training.data import score


def test_the_default_model_gets_every_sample_right(victim):
    assert [prediction.label for prediction in advshape.classify(victim, SAMPLES)] == list(SAMPLES)


def test_bundled_weights_stay_under_25_mb():
    files = list((Path(advshape.__file__).parent / "models/weights").iterdir())
    assert {file.name for file in files} == {entry.source for entry in MODELS.values()} | {"autoencoder.safetensors"}
    assert sum(file.stat().st_size for file in files) < 25e6


@pytest.mark.parametrize(("name", "least"), [("ssg-1024", 0.86), ("ssg-1024-robust", 0.85), ("pointnet", 0.82)])
def test_bundled_models_on_a_fifth_of_the_test_split(modelnet_test, name, least):
    clouds = modelnet_test
    assert score(advshape.load_victim(name), clouds[np.arange(0, len(clouds), 5)])["rate"] > least


def test_a_public_checkpoint_has_its_known_accuracy(data, modelnet_test):
    clouds = modelnet_test
    victim = advshape.load_victim(data / "checkpoints/ssg_modelnet40.pth")
    assert score(victim, clouds[np.arange(0, len(clouds), 10)])["correct"] == 210


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: {"model_state_dict": state, "epoch": 3, "instance_acc": np.float64(0.9)},
        lambda state: {f"module.{key}": value for key, value in state.items()},
        lambda state: {"state_dict": {f"model._orig_mod.{key}": value for key, value in state.items()}},
        lambda state: {"classifier_weights": state, "optimizer": {"state": {0: {"step": torch.ones(1)}}}},
        lambda state: {"model": state, "args": Namespace(out=Path("logs")), "confusion": np.eye(3)},
    ],
)
def test_wrapped_checkpoints_load_with_what_they_do_not_record(tmp_path, wrap):
    network = PointNet(Options(3))
    torch.save(wrap(public_state(network)), tmp_path / "model.pth")
    with pytest.raises(advshape.InputError, match=r"3 outputs.*classes="):
        advshape.load_victim(tmp_path / "model.pth")
    victim = advshape.load_victim(tmp_path / "model.pth", classes="a,b_c,d", points=64, up="z", device="cpu")
    clouds = torch.randn(2, 64, 3)
    assert (victim.classes, victim.points, victim.up) == (("a", "b_c", "d"), 64, "z")
    torch.testing.assert_close(victim.module(clouds), network(clouds), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", ["prefix", "wrapper", "extras"])
def test_other_peoples_checkpoints_load_as_the_plain_one(data, kind):
    plain, other = (read_checkpoint(data / f"user_files/more/checkpoint_{each}.pth") for each in ("plain", kind))
    torch.testing.assert_close(other, plain)


def test_front_and_batch_size_are_options(cli):
    turned = [cli("classify", "sofa", "--model", "pointnet", "--json", *more)[1] for more in ([], ["--front", 90])]
    assert turned[0] != turned[1]
    assert "at least 1" in cli("classify", "sofa", "--batch-size", 0)[2]


def test_pickled_code_is_never_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model_state_dict": Marker()}, tmp_path / "model.pth")
    with pytest.raises(advshape.InputError, match="pickled code"):
        advshape.load_victim(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def test_a_model_from_a_later_version_says_so(tmp_path):
    save_model(tmp_path / "model.safetensors", {"x": torch.ones(1)}, {"format": 99})
    with pytest.raises(advshape.InputError, match="newer advshape"):
        advshape.load_victim(tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    ("name", "message"),
    [("ssg1024", "Did you mean 'ssg-1024'"), ("gone.pth", "no such model"), ("gone:f", "can't import")],
)
def test_unknown_models(name, message):
    with pytest.raises(advshape.InputError, match=message):
        advshape.load_victim(name)
