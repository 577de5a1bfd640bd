import pickle

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.spatial import KDTree
from torch import nn

import advshape
from advshape.core.fingerprint import fingerprint
from advshape.defenses.defense import load_defense
from advshape.defenses.dup_net import DUPNet
from advshape.kernels.backend import Backend
from advshape.models.zoo.network import Layer
from advshape.models.zoo.pu_net import PUNet


@pytest.fixture
def state():
    """Random weights, in the published layout."""
    tensors = {}
    for layer in (module for module in PUNet().modules() if isinstance(module, Layer)):
        tensors[f"{layer.keys.layer}.weight"] = 0.7 * layer.public_weight().detach()[..., None, None]
        tensors[f"{layer.keys.layer}.bias"] = 0.01 * torch.randn_like(layer.bias)
    return tensors


@pytest.fixture
def weights(state, tmp_path):
    torch.save(state, tmp_path / "pu.pth")
    return tmp_path / "pu.pth"


def test_the_kernels_give_plain_pytorchs_points_and_gradient_and_outliers_get_none(weights, clouds):
    cloud = torch.from_numpy(clouds[1][1:2]).clone()
    cloud[0, 0] = 1.5
    found = []
    for backend in (Backend.EXACT, Backend.PLAIN):
        given = cloud.clone().requires_grad_()
        made = DUPNet(weights).purify_tensor(given, np.random.default_rng(0), backend)
        found.append((made.detach(), *torch.autograd.grad(made.square().sum(), given)))
    for fast, plain in zip(*found, strict=True):
        assert (fast - plain).norm() < 0.02 * plain.norm()
    made, gradient = found[0]
    assert made.shape == (1, 4096, 3)
    assert gradient[0, 0].norm() == 0 < gradient[0].norm(dim=1).median()


class Fixed(nn.Module):
    def forward(self, clouds):
        return clouds.view(len(clouds), 256, 3).std(1)


def test_it_is_seeded_and_fits_a_model_that_takes_one_number_of_points(weights):
    victim = advshape.Victim(Fixed().eval(), ["x", "y", "z"], 256, channels_first=False, normals=False)
    options = {"method": "pgd:steps=1", "protocol": "benchmark", "defenses": DUPNet(weights, ratio=1), "draws": 4}
    first, again = (advshape.attack(victim, "chair", **options).points for _ in range(2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, advshape.attack(victim, "chair", adaptive=False, **options).points)


def test_it_is_known_by_its_weights_and_not_their_file(state, weights, tmp_path, clouds):
    defense = load_defense(f"dup-net:weights={weights}")
    assert defense.name == "dup-net:weights=pu.pth"
    (part,) = defense.parts
    known = fingerprint(part)
    save_file(state, tmp_path / "same.safetensors")
    state["pcd_layer.1.layer0.conv.bias"] += 1
    torch.save(state, weights)
    part.purify_tensor(torch.from_numpy(clouds[1][:1]))
    same = part, pickle.loads(pickle.dumps(part)), DUPNet(tmp_path / "same.safetensors")
    assert {fingerprint(each) for each in same} == {known}
    assert fingerprint(DUPNet(weights)) != known


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: {"weight": torch.ones(3)}, "it lacks 'SA_modules"),
        (lambda state: state | {"more.bias": torch.ones(3)}, "it also has 'more.bias'"),
        (lambda state: state | {"pcd_layer.1.layer0.conv.bias": torch.ones(4)}, r"is \[4\], not \[3\]"),
        (lambda state: {key: value / 0 for key, value in state.items()}, "not finite"),
        (lambda state: nn.Linear(1, 1), "Pickled code is never run"),
    ],
)
def test_other_files_are_refused(state, weights, change, message):
    torch.save(change(state), weights)
    with pytest.raises(advshape.InputError, match=message):
        load_defense(f"dup-net:weights={weights}")


@pytest.mark.parametrize("spec", ["dup-net", "dup-net:weights=missing.pth"])
def test_without_weights_it_says_where_they_are_published(cli, spec):
    status, _, err = cli("classify", "chair", "--model", "pointnet", "--defenses", spec)
    assert (status, "github.com/Wuziyi616/IF-Defense" in err) == (2, True)


def test_the_published_weights_undo_an_unaware_attack_but_not_one_that_knows_them(data, quick_victim, clouds):
    part = DUPNet(data / "checkpoints" / "pu_net.pth")
    chair = clouds[1][1]
    made = part.purify_tensor(torch.from_numpy(chair)[None], np.random.default_rng(0))[0].numpy()
    assert KDTree(chair).query(made)[0].mean() < 0.05
    options = {"method": "pgd:steps=12,confidence=0,budget=2", "protocol": "benchmark", "defenses": part, "draws": 4}
    results = (advshape.attack(quick_victim, chair, adaptive=knows, **options) for knows in (False, True))
    unaware, adaptive = (verdicts["exact"].success for result in results for verdicts in result.defended.values())
    assert (unaware, adaptive) == (0, 1)
