"""On a GPU if there is one, or else in Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from advshape.kernels.backend import Backend
from advshape.kernels.cuda.pooling import fused, pooled_mlp
from advshape.kernels.grouping import ball_query, farthest_points, take
from advshape.kernels.pooled_mlp import Layers, PooledMLP
from advshape.kernels.spline import spline_at

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
searches = pytest.importorskip("advshape.kernels.cuda.searches")
spline = pytest.importorskip("advshape.kernels.cuda.spline")
pytestmark = pytest.mark.filterwarnings("ignore:invalid value")  # The interpreter, on the infinite padding.


@pytest.fixture
def xyz():
    points = torch.rand(2, 75, 3)
    points[:, 40:45] = points[:, :5]
    return points.to(DEVICE)


def test_farthest_points(xyz):
    chosen = torch.tensor([[0], [37]], device=DEVICE).repeat(1, 20)
    searches.farthest_points(xyz, chosen)
    assert torch.equal(chosen, farthest_points(xyz, 20, Backend.PLAIN, torch.tensor([0, 0.5], device=DEVICE)))


@pytest.mark.parametrize("radius", [0.05, 0.4], ids=["nearly empty", "some full"])
def test_ball_query(xyz, radius):
    expected = ball_query(xyz, xyz[:, 3:14], radius, 12, Backend.PLAIN)
    torch.testing.assert_close(searches.ball_query(xyz, xyz[:, 3:14], radius, 12), expected[:2])


@pytest.mark.parametrize(("points", "count"), [(75, 1), (64, 6), (65, 20), (9, 9)])
def test_nearest_finds_each_of_equally_near_points_once(xyz, points, count):
    queries, xyz = xyz[:, :19].round(decimals=1), xyz[:, :points].round(decimals=1)
    found, distances = searches.nearest(queries, xyz, count), (queries[:, :, None] - xyz[:, None]).square().sum(3)
    torch.testing.assert_close(distances.gather(2, found), distances.topk(count, largest=False).values)
    assert found.sort().values.diff().all()


def test_points_that_are_not_finite_give_rows_of_the_cloud(xyz):
    xyz[0], xyz[1, 7] = torch.nan, torch.inf
    searches.farthest_points(xyz, chosen := torch.zeros(2, 5, dtype=torch.long, device=DEVICE))
    for rows in (chosen, searches.ball_query(xyz, xyz[:, 5:9], 0.3, 12)[0], searches.nearest(xyz[:, :9], xyz, 3)):
        assert 0 <= rows.min() <= rows.max() < 75


@pytest.mark.parametrize("way", ["fused", "dense"])
@pytest.mark.parametrize(("channels", "widths", "size"), [(0, (64, 64, 128), 32), (5, (24, 70, 33), 70)])
def test_pooled_mlp_matches_the_plain_version(way, channels, widths, size):
    (first, middle, last), features = widths, torch.randn(3, 75, channels)
    shapes = (first, 3), (first, channels), (first,), (middle, first), (middle,), (last, middle)
    layers = Layers(*(torch.randn(shape) / max(shape[-1], 1) ** 0.5 for shape in shapes))
    points, upstream = torch.rand(3, 75, 3), torch.randn(3, 3, last)
    groups = ball_query(points, points[:, :3], 0.6, size, Backend.PLAIN)

    def on_device(xyz, features):
        members, weights = groups.members.to(DEVICE), Layers(*(weight.to(DEVICE) for weight in layers))
        offsets = take(xyz, members) - xyz[:, :3, None]
        if way == "dense":
            return pooled_mlp(offsets, features, members, weights, Backend.PLAIN)
        return fused(offsets, features @ weights.feature.T if channels else None, members, weights, torch.float32)

    def plain(xyz, features):
        return PooledMLP()(xyz, features, xyz[:, :3], groups, layers, Backend.PLAIN)

    found = []
    for pool, device in ((on_device, DEVICE), (plain, "cpu")):
        inputs = [part.to(device, copy=True).requires_grad_() for part in (points, features)]
        pooled = pool(*inputs)
        found.append([pooled, *torch.autograd.grad(pooled, inputs, upstream.to(device), materialize_grads=True)])
    torch.testing.assert_close(*found, atol=2e-4, rtol=2e-4, check_device=False)


def test_the_spline_matches_the_plain_version():
    places, controls, upstream = 1 + 3 * torch.rand(37, 3), torch.randn(6, 7, 8, 3), torch.randn(37, 3)
    expected = spline_at(places, controls.requires_grad_(), Backend.PLAIN)
    values, gradient = torch.zeros(37, 3, device=DEVICE), torch.zeros(6, 7, 8, 3, device=DEVICE)
    spline.transfer(places.to(DEVICE), controls.detach().to(DEVICE), values, False)
    spline.transfer(places.to(DEVICE), gradient, upstream.to(DEVICE), True)
    torch.testing.assert_close(
        (values, gradient), (expected, *torch.autograd.grad(expected, controls, upstream)), check_device=False
    )


def test_kernels_compile_for_a_card():
    program, environment = Path(__file__).with_name("compile_for_gpu.py"), {**os.environ, "TRITON_INTERPRET": "0"}
    run = subprocess.run([sys.executable, program], env=environment, capture_output=True, text=True)
    assert run.stdout.split() == ["_farthest", "_ball", "_nearest", "_forward", "_backward", *["_transfer"] * 2], (
        run.stderr
    )
