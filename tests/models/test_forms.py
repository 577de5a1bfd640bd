"""One network in every form that a model can take."""

import os
import pickle
import warnings
import zipfile
from importlib.util import find_spec

import cloudpickle
import numpy as np
import pytest
import torch
from torch import nn

import advshape
from advshape.models.probes import probe

CLOUDS = np.random.default_rng(0).normal(size=(7, 64, 3))
FILES = ["net.onnx", "net.pt2", "net.pt"]


class Net(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.conv, self.head = nn.Conv1d(3, 16, 1), nn.Linear(16, 40)
        self.eval()

    def forward(self, clouds):
        return self.head(self.conv(clouds).relu().amax(2))


def export(folder, name, free=True, net=None):
    net, example = net or Net(), (torch.randn(3, 3, 64),)
    with warnings.catch_warnings(action="ignore"):
        if name.endswith(".onnx"):
            pytest.importorskip("onnxruntime")
            axes = {"x": {0: "batch", 2: "points"}} if free else None
            torch.onnx.export(net, example, folder / name, input_names=["x"], dynamic_axes=axes, dynamo=False)
        elif name.endswith(".pt2"):
            axes = [{0: torch.export.Dim("batch", max=4), 2: torch.export.Dim("points")}] if free else None
            torch.export.save(torch.export.export(net, example, dynamic_shapes=axes), folder / name)
        else:
            torch.jit.save(torch.jit.trace(net, example), folder / name)
    return folder / name


def load(path, **options):
    return advshape.load_victim(path, trust_model=True, **{"points": 64, **options})


def victim_of(model):
    return advshape.Victim(model, advshape.MODELNET40, 64)


def assert_is_the_network(victim):
    expected = probe(victim_of(Net())).victim.scores(CLOUDS)
    fed = probe(victim).victim
    for each in (fed, pickle.loads(cloudpickle.dumps(fed))):
        assert each.scores(CLOUDS) == pytest.approx(expected, abs=1e-5)
        assert each.scores(CLOUDS[:1]) == pytest.approx(expected[:1], abs=1e-5)


@pytest.mark.parametrize("free", [True, False])
@pytest.mark.parametrize("name", FILES)
def test_an_exported_file_gives_the_modules_answers(tmp_path, name, free):
    assert_is_the_network(load(export(tmp_path, name, free)))


def test_a_function_gives_the_modules_answers():
    net = Net().requires_grad_(False)
    assert_is_the_network(victim_of(lambda clouds: net(torch.from_numpy(clouds)).tolist()))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("net.pt", torch.jit.load),
        ("net.pt2", torch.export.load),
        ("net.pt2", lambda path: torch.export.load(path).module()),
        ("net.onnx", lambda path: pytest.importorskip("onnxruntime").InferenceSession(path)),
    ],
)
def test_an_exported_object_gives_the_modules_answers(tmp_path, name, read):
    assert_is_the_network(victim_of(read(export(tmp_path, name))))


@pytest.mark.parametrize("name", FILES[:2])
def test_a_fixed_size_comes_from_the_file(tmp_path, name):
    path = export(tmp_path, name, free=False)
    classifier = probe(load(path, points=None))
    assert (classifier.victim.points, classifier.findings.has_fixed_size) == (64, True)
    with pytest.raises(advshape.InputError, match="fixes its points as 64"):
        load(path, points=128)


@pytest.mark.parametrize("name", FILES)
def test_the_gradient_is_the_modules(tmp_path, name):
    if name.endswith(".onnx") and not find_spec("onnx2pytorch"):
        pytest.skip("needs the onnx-gradient extra")
    clouds = torch.tensor(CLOUDS[:2], dtype=torch.float32, requires_grad=True)
    classifiers = [probe(each) for each in (load(export(tmp_path, name, free=False)), victim_of(Net()))]
    assert classifiers[0].findings.access == "gradient"
    torch.testing.assert_close(*(torch.autograd.grad(c.victim.logits(clouds)[:, 0].sum(), clouds) for c in classifiers))


def test_a_translation_that_answers_otherwise_gives_no_gradient(tmp_path, monkeypatch):
    monkeypatch.setattr("advshape.models.adapters.onnx_graph._translator", lambda: lambda graph: Net(seed=1))
    findings = probe(load(export(tmp_path, "net.onnx"))).findings
    assert findings.access == "scores"
    assert "other answers" in findings.why_no_gradient


@pytest.mark.parametrize("name", FILES)
def test_the_hashes_follow_the_file(tmp_path, name):
    path = export(tmp_path, name)
    first, again = probe(load(path)), probe(load(path))
    other = probe(load(export(tmp_path, name, net=Net(seed=1))))
    assert first.sha256 == again.sha256 != other.sha256
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()
    assert first.fingerprint().doubt is None


@pytest.mark.parametrize("where", ["workers", "cluster"])
def test_every_form_is_evaluated_elsewhere_as_here(tmp_path, npz_set, where):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo/net.py").write_text(
        "import torch\nclass Net(torch.nn.Linear):\n    def forward(self, x):\n"
        "        return super().forward(x.cuda()).amax(1)\ndef make():\n    return Net(3, 40)\n"
    )
    models = [load(export(tmp_path, name, free=False)) for name in FILES]
    models += [
        load(f"{tmp_path}/repo/net.py:make"),
        victim_of(lambda clouds: np.resize(clouds[0, 0], (len(clouds), 40))),
    ]
    options = {"methods": "noise", "protocol": "benchmark", "per_class": 1, "allow_low_accuracy": True}

    def results(folder, **place):
        summary = advshape.evaluate(npz_set, tmp_path / folder, models=models, **options, **place).summary
        assert not summary["failures"]
        return summary["results"]

    here = results("here", workers=0)
    if where == "workers":
        assert results("there", workers=1) == here
        return
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert results("there", scheduler=cluster.scheduler_address) == here


@pytest.mark.parametrize("name", FILES[1:])
def test_a_format_that_can_run_code_must_be_trusted_whatever_it_is_called(tmp_path, name, cli):
    path = export(tmp_path, name).rename(tmp_path / "model.onnx")
    status, _, err = cli("classify", "chair", "--model", path, "--points", 64)
    assert status != 0
    assert "can run any code" in err
    assert cli("classify", "chair", "--model", path, "--points", 64, "--trust-model")[0] == 0


def test_a_pickled_module_must_be_trusted(tmp_path):
    torch.save(nn.Sequential(nn.Flatten(), nn.Linear(192, 40)), tmp_path / "whole.pth")
    with pytest.raises(advshape.InputError, match="trust_model=True"):
        advshape.load_victim(tmp_path / "whole.pth")
    assert load(tmp_path / "whole.pth").scores(CLOUDS).shape == (7, 40)


@pytest.mark.parametrize("suffix", [".pth", ".pt", ".pt2", ".t7", ".ckpt", ".onnx", ".safetensors", ".pkl", ".ts", ""])
@pytest.mark.parametrize("kind", ["bare", "zip", "legacy", "constants.pkl", "archive_format"])
def test_a_hostile_pickle_runs_nothing(tmp_path, suffix, kind):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / f"model{suffix}"
    torch.save({"state_dict": Marker()}, path, _use_new_zipfile_serialization=kind != "legacy")
    if kind == "bare":
        path.write_bytes(pickle.dumps(Marker()))
    elif kind not in ("zip", "legacy"):
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(f"model/{kind}", pickle.dumps(Marker()))
    for model, weights in [(path, None), ("torch.nn:Identity", path)]:
        with pytest.raises(advshape.InputError):
            advshape.load_victim(model, weights=weights)
    assert not (tmp_path / "ran").exists()
