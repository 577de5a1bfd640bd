from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import advshape
from advshape.kernels.backend import Backend
from advshape.models.zoo.layouts import public_state
from advshape.training.augment import mixed
from advshape.training.deformations import deformed


def test_deformations_are_bounded_and_hurt_on_points_that_the_search_never_saw(quick_victim, rng):
    names = ["chair", "sofa", "bottle", "monitor"] * 2
    shapes = map(advshape.load_shape, names)
    clouds = torch.tensor(np.array([shape.frame.points(shape.sample(2048, rng).points) for shape in shapes])).float()
    labels, classify = (
        torch.tensor([*map(quick_victim.class_index, names)]),
        partial(quick_victim.logits, backend=Backend.FAST),
    )
    clouds, labels = clouds.to(quick_victim.device), labels.to(quick_victim.device)
    moved = deformed(clouds, labels, classify, 0.08, 0.18, 3, rng)
    assert 0.04 < (moved - clouds[:, :1024]).norm(dim=2).max() <= 0.0801
    assert F.cross_entropy(classify(moved), labels) > 10 * F.cross_entropy(classify(clouds), labels)


class Tiny(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv1d(3, 32, 1), nn.BatchNorm1d(32), nn.ReLU())
        self.my_head = nn.Linear(32, 4)

    def forward(self, clouds):
        return self.my_head(self.encoder(clouds).amax(2))


def test_a_users_module_is_hardened_under_its_own_keys_and_left_as_it_was(folder_set, tmp_path):
    module = Tiny().eval()
    before = {key: value.clone() for key, value in module.state_dict().items()}
    victim = advshape.Victim(module, ["sofa", "chair", "monitor", "bottle"], 64, "z", True, any_heading=True)
    card = advshape.train(folder_set, tmp_path / "hard.pth", start_from=victim, harden=True, epochs=60, rate=0.8)
    torch.testing.assert_close(module.state_dict(), before)
    module.load_state_dict(torch.load(tmp_path / "hard.pth", weights_only=True))
    assert [advshape.classify(victim, name).label for name in ("bottle", "sofa")] == ["bottle", "sofa"]
    assert card["training"]["harden"]


@pytest.mark.parametrize("rate", [1e-9, 0.002])
def test_a_checkpoint_keeps_its_wrapper_prefix_and_norms(folder_set, tmp_path, quick_victim, clouds, rate):
    state = {f"module.{key}": value.clone() for key, value in public_state(quick_victim.module).items()}
    state["module.feat.bn2.weight"] *= -2
    state["module.feat.conv2.weight"] /= -2
    state["module.feat.conv2.bias"] /= -2
    torch.save({"epoch": 7, "model_state_dict": state}, tmp_path / "mine.pth")
    advshape.train(
        folder_set, tmp_path / "hard.pth", start_from=tmp_path / "mine.pth", harden=True, epochs=1, rate=rate
    )
    saved = torch.load(tmp_path / "hard.pth", weights_only=True)
    assert (saved["epoch"], saved["model_state_dict"].keys()) == (7, state.keys())
    assert torch.equal(saved["model_state_dict"]["module.feat.bn2.weight"], state["module.feat.bn2.weight"])
    assert torch.allclose(
        saved["model_state_dict"]["module.feat.conv2.weight"], state["module.feat.conv2.weight"], atol=1e-4
    ) == (rate < 1e-6)
    answers = advshape.load_victim(tmp_path / "hard.pth").scores(clouds[1]).argmax(1)
    assert [advshape.MODELNET40[answer] for answer in answers] == clouds[0]


def test_hardening_hardens_where_plain_fine_tuning_does_not(tmp_path, rng):
    """Judged on fresh samples of the surfaces, under stronger deformations than training finds."""
    names = ["chair", "sofa", "bottle", "monitor"] * 8
    shapes = [advshape.load_shape(name) for name in names]
    clouds = np.array([shape.frame.points(shape.sample(1024, rng).points) for shape in shapes * 2], np.float32)
    start = advshape.load_victim("pointnet", points=256, device="cpu")
    labels = np.array([start.class_index(name) for name in names])
    np.savez(tmp_path / "set.npz", train_pc=clouds[:32, :512], train_label=labels, classes=start.classes)
    fooled = {}
    for harden in (False, True):
        out = tmp_path / f"{harden}.safetensors"
        advshape.train(tmp_path / "set.npz", out, start_from=start, harden=harden, up="z", epochs=12, rate=0.003)
        model = advshape.load_victim(out, device="cpu")
        moved = deformed(torch.from_numpy(clouds[32:, :512]), torch.from_numpy(labels), model.logits, 0.1, 0.12, 8, rng)
        fooled[harden] = np.sum(model.scores(moved.numpy()).argmax(1) != labels)
    assert fooled[True] < fooled[False] / 2


def test_a_mixed_clouds_label_follows_its_points(rng):
    clouds = torch.arange(4.0)[:, None, None].expand(4, 2000, 3)
    points, targets = mixed(clouds, torch.eye(4), 3, rng)
    torch.testing.assert_close(F.one_hot(points[..., 0].long(), 4).float().mean(1), targets, atol=0.04, rtol=0)
    assert (targets.diagonal() < 1).tolist() == [True, True, True, False]


def test_training_that_ruins_a_model_says_so(folder_set, tmp_path, caplog):
    start = advshape.load_victim("pointnet", points=256, device="cpu")
    options = {"harden": True, "epochs": 1, "validation_share": 0.5, "up": "z"}
    for rate in (1e-9, 30):
        advshape.train(folder_set, tmp_path / f"{rate}.safetensors", start_from=start, rate=rate, **options)
        assert ("training cost accuracy" in caplog.text) == (rate > 1)
