"""The GPU's results, against the CPU's."""

import numpy as np
import pytest
import torch

import advshape
from advshape.attacks.batch import Batch
from advshape.attacks.points.knn import KNN
from advshape.kernels import backend as backends
from advshape.kernels.backend import Backend
from advshape.models.classifier import Classifier
from advshape.models.probes import probe
from advshape.models.zoo.layouts import ARCHITECTURES
from advshape.models.zoo.network import Options
from advshape.models.zoo.pointnet import PointNet

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
NETWORKS = {**ARCHITECTURES, "t-nets": lambda options: PointNet(options, True, True)}


@pytest.fixture(params=["triton", "no triton"])
def _with_and_without_triton(request, monkeypatch):
    if request.param == "no triton":
        monkeypatch.setattr(backends, "runs_triton", lambda device: False)


def logits_and_gradient(classify, points, device, backend):
    points = torch.tensor(points, device=device, requires_grad=True)
    logits = classify(points, backend)
    return logits.detach().cpu(), torch.autograd.grad(logits[:, 0].sum(), points)[0].flatten().cpu()


@pytest.mark.usefixtures("_with_and_without_triton")
@pytest.mark.parametrize("name", NETWORKS)
def test_networks_agree(name, clouds):
    network = NETWORKS[name](Options(40)).eval().requires_grad_(False)
    expected = logits_and_gradient(network, clouds[1][:4], "cpu", Backend.EXACT)
    found = logits_and_gradient(network.cuda(), clouds[1][:4], "cuda", Backend.EXACT)
    assert (found[0] - expected[0]).norm() < 1e-4 * expected[0].norm()
    assert torch.cosine_similarity(found[1], expected[1], 0) > 0.995


@pytest.mark.usefixtures("_with_and_without_triton")
@pytest.mark.parametrize("backend", [Backend.FAST, Backend.SURFACE])
def test_searching_stays_close(backend, clouds):
    expected, found = (
        logits_and_gradient(advshape.load_victim(device=device).logits, clouds[1], device, backend)
        for device in ("cpu", "cuda")
    )
    torch.testing.assert_close(found[0], expected[0], atol=0.25, rtol=0)
    assert torch.cosine_similarity(found[1], expected[1], 0) > 0.9


def shifts_after(steps, task_for):
    model, tasks = probe(advshape.load_victim()), []
    for name in ("chair", "bottle"):
        shape = advshape.load_shape(name)
        tasks.append(task_for(model, shape.frame.cloud(shape.sample(10_000, np.random.default_rng(0))), name, 0.1))
    proposals = KNN(steps).run_batch(Batch(tasks))
    return np.array([made.points - task.cloud.points for made, task in zip(proposals, tasks, strict=True)])


@pytest.mark.usefixtures("_with_and_without_triton")
def test_a_replayed_attack_takes_the_very_same_steps(monkeypatch, task_for):
    replayed = shifts_after(120, task_for)
    monkeypatch.setattr(Classifier, "can_be_replayed", False)
    assert np.abs(replayed).max() > 0.01
    assert np.array_equal(replayed, shifts_after(120, task_for))


def test_workers_share_the_gpu_and_change_nothing(npz_set, tmp_path):
    settings = {"methods": "knn:steps=300,rate=0.004,pgd", "conditions": "points", "per_class": 1}
    here, there = (advshape.evaluate(npz_set, tmp_path / str(n), workers=n, **settings).summary for n in (0, 2))
    assert here["results"] == there["results"]
    assert here["results"][0]["success"]["rate"] > 0.5


def test_objects_side_by_side_match_those_attacked_alone():
    """One-sided clouds get `knn`, so a graph is recorded while another thread uses the GPU."""
    sheet = np.random.default_rng(0).uniform(-1, 1, (4000, 3))
    sheet[:, 2] = sheet[:, 0] ** 2 / 3
    victim, shapes = advshape.load_victim(), ["bottle", sheet, "chair", sheet * [1, 0.5, 1]]
    together = advshape.attack(victim, shapes, steps=60)
    assert [result.to_json()["method"] for result in together] == ["surface", "knn"] * 2
    for shape, result in zip(shapes[:2], together, strict=False):
        np.testing.assert_array_equal(result.points, advshape.attack(victim, shape, steps=60).points)
