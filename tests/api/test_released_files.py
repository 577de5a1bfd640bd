"""What version 0.1.0 stored, in format 1, still opens whole. The bundled models are its model files."""

import json
import tarfile
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import advshape
from advshape.training.trainer import Trainer


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent.parent / "stored/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_result_is_verified_with_the_model_that_it_names(stored):
    found = advshape.verify(stored / "result", advshape.scan(stored / "result/adversarial.stl").points)
    assert found.verdicts["any_heading"].outcome == "broken"


def test_a_run_opens_and_is_kept_when_its_command_is_repeated(stored):
    before, old = files(stored / "run"), advshape.load_evaluation(stored / "run")
    assert [(row["object"], row["exact_success"]) for row in old.rows] == [("bottle/0.npy", 1), ("chair/0.npy", 1)]
    assert "by up to 4.43 in L2" in repr(old)
    options = {"methods": "pgd", "conditions": "exact", "up": "z", "per_class": 1, "workers": 0}
    new = advshape.evaluate(stored / "set", stored / "run", models="pointnet", **options)
    assert files(stored / "run/earlier-1") == before
    assert new.summary["results"] == json.loads(before[Path("summary.json")])["results"]
    assert advshape.load_evaluation(stored / "run").rows == new.rows


class Tiny(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)
        nn.init.eye_(self.layer.weight)
        nn.init.zeros_(self.layer.bias)

    def forward(self, clouds):
        return self.layer(clouds.std(1))


def test_training_resumes_to_the_weights_that_it_would_have_reached(stored, monkeypatch):
    run_epoch, epochs = Trainer.run_epoch, []
    monkeypatch.setattr(Trainer, "run_epoch", lambda trainer: epochs.append(trainer.epoch) or run_epoch(trainer))
    victim = advshape.Victim(Tiny().eval(), ["bottle", "chair"], 64, any_heading=True)
    advshape.train(stored / "set", stored / "tiny.safetensors", start_from=victim, up="z", epochs=3)
    assert epochs == [2]
    torch.testing.assert_close(load_file(stored / "tiny.safetensors"), load_file(stored / "whole.safetensors"))
