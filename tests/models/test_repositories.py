import copy
import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import advshape
from advshape.models.probes import probe

NET = """
import torch
from torch import nn
import a_logging_service.boards as boards
from pointnet2_ops import pointnet2_utils
from pytorch3d.ops import knn_points
from utils.vendored import Gather
from .parts import SCALE, Head
print("imported")

class Net(nn.Module):
    def __init__(self, args, num_classes=40, widths=(8,)):
        super().__init__()
        self.k, self.conv, self.head = args.k, nn.Conv1d(3, widths[-1], 1), Head(widths[-1], num_classes)
        self.shift = torch.zeros(1).cuda()

    def forward(self, x):
        xyz = x.transpose(1, 2).contiguous()
        centres = Gather.apply(x, pointnet2_utils.furthest_point_sample(xyz, 16)).transpose(1, 2)
        near = knn_points(centres, xyz, K=self.k, return_nn=True).knn.mean(2) + centres
        return SCALE * self.head(self.conv(near.transpose(1, 2)).amax(2)) + self.shift.to(torch.device("cuda"))

class Logged(Net):
    def forward(self, x):
        boards.write(x)

class Outer(nn.Module):
    def __init__(self, head):
        super().__init__()
        self.head = head

    def forward(self, xyz, features):
        return self.head((xyz * features).amax(1))

def broken():
    return {}["oops"]

def labeller():
    return lambda clouds: ["chair"] * len(clouds)
"""
VENDORED = """
import torch
import pointnet2_cuda

class Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx, features, index):
        ctx.index, ctx.size = index, features.shape
        out = torch.cuda.FloatTensor(*features.shape[:2], index.shape[1])
        pointnet2_cuda.gather_points_wrapper(*features.shape, index.shape[1], features, index, out)
        return out

    @staticmethod
    def backward(ctx, upstream):
        out = torch.cuda.FloatTensor(*ctx.size).zero_()
        pointnet2_cuda.gather_points_grad_wrapper(*ctx.size, ctx.index.shape[1], upstream, ctx.index, out)
        return out, None
"""
SETTINGS = "Net:k=4,widths=[4,8],num_classes=40"
CLOUDS = np.random.default_rng(0).normal(size=(2, 64, 3))


def write_repository(root, scale=1):
    files = {
        "README.md": "",
        "models/net.py": NET,
        "models/parts.py": f"from torch.nn import Linear as Head\nSCALE = {scale}",
        "utils/vendored.py": VENDORED,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    random = torch.Generator().manual_seed(0)
    shapes = {"conv.weight": (8, 3, 1), "conv.bias": (8,), "head.weight": (40, 8), "head.bias": (40,)}
    state = {f"module.{key}": torch.randn(shape, generator=random) for key, shape in shapes.items()}
    torch.save({"net": state, "epoch": 3}, root / "best.pth")
    return root


@pytest.fixture
def root(tmp_path):
    return write_repository(tmp_path / "repo")


def load(root, name=SETTINGS, weights="best.pth"):
    return advshape.load_victim(
        f"{root}/models/net.py:{name}", weights=weights and root / weights, points=64, device="cpu"
    )


def test_an_unchanged_checkout_is_attacked_by_one_command(root, cli):
    before = sorted(root.rglob("*"))
    model = "--model", f"{root}/models/net.py:{SETTINGS}", "--weights", root / "best.pth", "--points", 64
    status, out, err = cli("attack", "chair", *model, "--method", "pgd", "--protocol", "benchmark", "--json")
    assert status == 0, err
    assert json.loads(out)[0]["outcome"] == "broken"
    assert "--channels-first yes" in err
    assert "a_logging_service" in err
    assert sorted(root.rglob("*")) == before


def test_nothing_stands_in_outside_the_model(root):
    paths, finders, kind = list(sys.path), list(sys.meta_path), torch.cuda.FloatTensor
    assert probe(load(root)).findings.access == "gradient"
    assert (sys.path, sys.meta_path, torch.cuda.FloatTensor) == (paths, finders, kind)
    assert not {"models", "utils", "pointnet2_ops", "pytorch3d", "a_logging_service"} & sys.modules.keys()


def test_two_repositories_keep_their_own_modules(root, tmp_path):
    first, second = probe(load(root)), probe(load(write_repository(tmp_path / "other", scale=2)))
    assert second.victim.scores(CLOUDS) == pytest.approx(2 * first.victim.scores(CLOUDS))
    assert second.fingerprint().digest != first.fingerprint().digest
    assert probe(load(root)).fingerprint() == first.fingerprint()
    assert first.fingerprint().doubt is None


def test_a_worker_needs_no_copy_of_the_checkout(root):
    victim = probe(load(root)).victim
    sent, twin = pickle.dumps(victim), copy.deepcopy(victim)
    shutil.rmtree(root)
    for other in (pickle.loads(sent), twin):
        assert (other.scores(CLOUDS) == victim.scores(CLOUDS)).all()
        assert other.sha256 == victim.sha256


def test_the_model_is_found_among_a_training_wrappers_tensors(root):
    state = {f"model.{key}": value for key, value in load(root).module.state_dict().items()}
    torch.save({"state_dict": state | {"criterion.weight": torch.ones(40)}}, root / "last.ckpt")
    assert load(root, weights="last.ckpt").sha256 == load(root).sha256


def test_a_part_of_the_model_can_be_a_setting(root, caplog):
    victim = load(root, "Outer:head=Head(3,40,bias=false)", None)
    assert list(victim.module.state_dict()) == ["head.weight"]
    assert victim.scores(CLOUDS).shape == (2, 40)
    assert "each is given the cloud" in caplog.text
    assert "weights=" in caplog.text


def test_a_factory_may_make_a_function(root):
    assert advshape.classify(load(root, "labeller", None), "sofa").label == "chair"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Net", r"value for k\. Write .*Net:k=\.\.\."),
        ("Nett", "Choose from: Net, Logged"),
        ("Outer", "value for head"),
        ("Outer:hed=1", "Did you mean 'head'"),
        ("Net:k=4,num_classes=10", r"'head.weight' is \[40, 8\], but the model's is \[10, 8\]"),
        ("Outer:head=Head(8,40)", "no place for|lacks"),
        ("Logged:k=4", "Install a_logging_service"),
    ],
)
def test_mistakes_get_a_plain_message(root, name, message):
    with pytest.raises(advshape.InputError, match=message):
        probe(load(root, name))


def test_the_repositorys_own_bug_keeps_its_traceback(root):
    with pytest.raises(KeyError, match="oops"):
        load(root, "broken")


def test_an_installed_pytorch3d_is_preferred(tmp_path, monkeypatch):
    from advshape.models.repository.stand_ins import _can_run

    (installed := tmp_path / "site-packages/pytorch3d").mkdir(parents=True)
    (installed / "__init__.py").touch()
    (installed / "ops.py").write_text("def knn_points(*args, **kwargs):\n    raise KeyError('the real one')")
    monkeypatch.syspath_prepend(installed.parent)
    _can_run.cache_clear()
    try:
        with pytest.raises(KeyError, match="the real one"):
            load(write_repository(tmp_path / "repo")).changed(channels_first=True).scores(CLOUDS)
    finally:
        _can_run.cache_clear()
        del sys.modules["pytorch3d"], sys.modules["pytorch3d.ops"]


def test_a_factory_by_its_module_name_gets_the_stand_ins_too(cli):
    Path("wants_operators.py").write_text(
        "import pointnet2_ops.pointnet2_utils as ops, torch\n"
        "class Net(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        return ops.gather_operation(x.mT, ops.furthest_point_sample(x, 16)).std(2)\n"
    )
    status, out, _ = cli("classify", "bottle", "--model", "wants_operators:Net", "--classes", "wide,tall,deep")
    assert (status, out.split()[1]) == (0, "tall")
