"""The model that is judged is the user's, fed as its own code feeds it."""

import h5py
import numpy as np
import pytest
import torch
from torch import nn

import advshape
from advshape.geometry.axes import to_z_up
from advshape.kernels.backend import Backend
from advshape.models.zoo.dgcnn import DGCNN
from advshape.models.zoo.layouts import public_state
from advshape.models.zoo.network import Options, Sampling

BENCHMARK = {"protocol": "benchmark", "workers": 0}


class Recording(nn.Module):
    """Keeps what it was shown. It calls a cloud "tall" unless a point lies far out along x."""

    def __init__(self):
        super().__init__()
        self.seen = []
        self.eval()

    def forward(self, clouds):
        self.seen.append(clouds.detach())
        return torch.stack([clouds[..., 0].amax(1) - 0.8, 0.8 - clouds[..., 0].amax(1)], 1)


def recording(**options):
    return advshape.Victim(Recording(), ["wide", "tall"], **{"any_heading": True, **options})


@pytest.mark.parametrize("method", ["pgd", "si-adv", "perturb:searches=2,steps=60"])
def test_a_public_pointnet2_is_attacked_and_judged_with_its_random_start(victim, clouds, tmp_path, method):
    torch.save({"model_state_dict": public_state(victim.module)}, tmp_path / "port.pth")
    port = advshape.load_victim(tmp_path / "port.pth", device="cpu")
    result = advshape.attack(port, clouds[1][0], method=method, protocol="benchmark")
    saved = torch.tensor(result.points @ to_z_up("y")).float().expand(8, -1, -1)
    answers = port.module(saved, Backend.PLAIN, Sampling(torch.rand(8, 2))).argmax(1)
    assert result.verdicts["exact"].draws == 16
    assert result.success["exact"] == pytest.approx((answers != port.class_index("bottle")).numpy().mean(), abs=0.15)
    assert result.success["exact"] > 0.8


def test_the_kernels_start_where_they_are_told(victim, clouds):
    network, given = advshape.load_victim(device="cpu").module, torch.from_numpy(clouds[1][:2])
    sampling = Sampling(torch.tensor([[0.3, 0.9], [0.999, 0.0]]))
    fast, plain = (network(given, backend, sampling) for backend in (Backend.EXACT, Backend.PLAIN))
    torch.testing.assert_close(fast, plain, atol=1e-3, rtol=0)
    assert (fast - network(given)).abs().amax(1).min() > 0.01


def test_dgcnns_k_follows_its_authors_and_is_said(tmp_path, caplog):
    torch.save(public_state(DGCNN(Options(40))), tmp_path / "dgcnn.t7")
    choices = [{}, {"points": 2048}, {"neighbours": 40}]
    usual, large, told = (advshape.load_victim(tmp_path / "dgcnn.t7", device="cpu", **each).module for each in choices)
    assert "20 neighbours" in caplog.text and "40 neighbours" in caplog.text
    cloud = torch.rand(1, 200, 3)
    torch.testing.assert_close(large(cloud), told(cloud, Backend.PLAIN), atol=1e-3, rtol=1e-3)
    assert not torch.allclose(usual(cloud), large(cloud), atol=1e-2)


@pytest.mark.parametrize("method", ["surface", "knn", "pgd"])
def test_a_model_of_many_points_gets_no_duplicates(method):
    victim = recording(points=12_000)
    advshape.attack(victim, "bottle", method=method, steps=1, conditions="points")
    assert all(len(np.unique(clouds[0], axis=0)) == clouds.shape[1] for clouds in victim.module.seen)


def test_a_random_vote_is_judged_on_many_draws(quick_victim, clouds):
    class Jittered:
        def vote(self, clouds, classify):
            return classify(clouds + 0.01 * torch.randn_like(clouds))

    options = {"method": "pgd", "protocol": "benchmark", "defenses": Jittered(), "adaptive": False}
    first, again = (advshape.attack(quick_victim, clouds[1][0], **options).defended["jittered"] for _ in range(2))
    assert (first["exact"].draws, first) == (16, again)


def test_missing_normals_are_pointed_out_and_face_outward(rng, caplog):
    chair, victim = advshape.load_shape("chair"), recording(normals=True, points=4096, up="z", preprocessing="raw")
    true = chair.sample(4096, rng)
    advshape.classify(victim, true.points)
    seen = victim.module.seen[-1][0].numpy()
    partners = np.linalg.norm(seen[:500, None, :3] - true.points, axis=2).argmin(1)
    assert np.mean((seen[:500, 3:] * true.normals[partners]).sum(1) < 0) < 0.08
    assert "has no normals" in caplog.text


def write_h5(path, clouds):
    with h5py.File(path, "w") as file:
        file.update({"data": clouds, "label": np.ones(len(clouds), int)})
    return path


def test_only_hdf5_clouds_are_left_as_they_are(clouds, tmp_path):
    off = 0.85 * clouds[1][:1] @ to_z_up("y") + 0.1
    np.savez(tmp_path / "set.npz", test_pc=off, test_label=[1])
    for path, radius in ((tmp_path / "set.npz", 1), (write_h5(tmp_path / "set.h5", off), 0.85)):
        victim = recording()
        advshape.evaluate(path, tmp_path / path.suffix, models=victim, methods="none", **BENCHMARK)
        seen = victim.module.seen[-1][0]
        assert (seen - seen.mean(0)).norm(dim=1).max() == pytest.approx(radius, abs=1e-4)

    np.savez(tmp_path / "theirs.npz", test_pc=(off - 0.1) / 0.85, test_label=[1])
    done = advshape.evaluate(
        tmp_path / "set.npz", tmp_path / "out", models=recording(), adversarial=tmp_path / "theirs.npz", workers=0
    )
    assert done.rows[0]["whole_cloud_l2_shift"] < 1e-3


@pytest.mark.parametrize("protocol", ["physical", "benchmark"])
@pytest.mark.parametrize("size", [1024, 2048])
def test_appended_outliers_reach_the_model(tmp_path, rng, protocol, size):
    bottle = advshape.load_shape("bottle")
    body = bottle.frame.points(bottle.sample(size, rng).points) @ to_z_up("y")
    accuracies = []
    for name, cloud in {"clean": body, "corrupt": np.vstack([body, rng.normal([1, 0, 0], 0.01, (30, 3))])}.items():
        options = {"models": recording(), "methods": "none", "protocol": protocol, "workers": 0}
        done = advshape.evaluate(write_h5(tmp_path / f"{name}.h5", [cloud]), tmp_path / name, **options)
        accuracies += done.summary["clean_accuracy"].values()
    assert accuracies == [1, 0]


def test_untargeted_attacks_take_a_files_targets_only_when_asked(npz_set, tmp_path):
    options = {"models": "pointnet", "methods": "pgd,drop,si-adv", "steps": 1, "per_class": 1, **BENCHMARK}
    for out, targets, expected in (("a", None, ["file", "none", "none"]), ("b", "file", ["file"] * 3)):
        done = advshape.evaluate(npz_set, tmp_path / out, targets=targets, **options)
        assert [attack["target"] for attack in done.summary["attacks"]] == expected


@pytest.mark.parametrize("protocol", ["physical", "benchmark"])
def test_attack_and_evaluate_calibrate_alike(folder_set, tmp_path, quick_victim, protocol):
    for path in folder_set.rglob("*.npy"):
        np.save(path, np.load(path) @ to_z_up("y"))
    options = {"defenses": "siv:copies=3", "up": "y", "protocol": protocol}
    run = advshape.evaluate(folder_set, tmp_path / "out", models=quick_victim, methods="none", workers=0, **options)
    one = advshape.attack(
        quick_victim, folder_set / "chair/01.npy", method="noise", conditions="exact", calibration=folder_set, **options
    )
    assert one.to_json()["thresholds"] == run.summary["thresholds"]["pointnet"]


def test_an_up_axis_meant_for_the_shapes_does_not_spoil_the_calibration(npz_set, quick_victim):
    options = {"method": "noise", "protocol": "benchmark", "defenses": "siv:copies=3", "calibration": npz_set}
    told, untold = (advshape.attack(quick_victim, "chair", up=up, **options).to_json() for up in ("z", None))
    assert told["thresholds"] == untold["thresholds"]
