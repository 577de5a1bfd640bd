import json
import shutil

import numpy as np
import pytest
import torch
import trimesh

import advshape
from advshape.training.data import score


def test_someone_elses_pointnet_is_fed_as_it_was_trained(data, modelnet_test):
    from learning3d_pointnet import victim

    clouds = modelnet_test
    model = victim(data / "checkpoints/learning3d_pointnet.t7")
    assert score(model, clouds[np.arange(0, len(clouds), 10)])["rate"] > 0.75


def test_someone_elses_pointnet_is_attacked_at_its_own_heading(data, cli):
    shutil.copy(data / "checkpoints/learning3d_pointnet.t7", ".")
    status, out, err = cli(
        "attack", "chair", "--model", "learning3d_pointnet:victim", "--steps", 40, "--budget", 0.3, "--json"
    )
    (record,) = json.loads(out)
    assert "depends on heading" in err
    assert (status, record["label"], record["reached"]) == (0, "chair", "given_heading")
    assert record["success"]["any_heading"] is None


def test_a_pytorch_geometric_model():
    layers = pytest.importorskip("torch_geometric.nn")
    from geometric import as_victim

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.mlp, self.head = layers.MLP([3, 32, 32], norm=None), torch.nn.Linear(32, 2)

        def forward(self, data):
            return self.head(layers.global_max_pool(self.mlp(data.pos), data.batch))

    victim = as_victim(Model(), ["cube", "tower"], points=256)
    shapes = [advshape.load_shape(trimesh.creation.box((1, 1, height))) for height in (1, 1.15)]
    optimiser = torch.optim.Adam(victim.module.parameters(), 0.01)
    for step in range(150):
        clouds = torch.stack([torch.tensor(s.sample(256, s.rng(step, "")).points).float() for s in shapes])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(victim.logits(clouds), torch.arange(2)).backward()
        optimiser.step()
    result = advshape.attack(victim, shapes[0], size_mm=100, steps=100)
    assert (result.label, result.verdicts["uniform"].answer) == ("cube", "tower")
