import os
import subprocess
import sys

import pytest
import torch

from advshape.kernels.backend import Backend
from advshape.kernels.edges import max_over_neighbours
from advshape.kernels.grouping import ball_query
from advshape.kernels.linear import PointwiseProduct
from advshape.kernels.pooled_mlp import Layers, PooledMLP
from advshape.kernels.scaling import in_unit_sphere
from advshape.kernels.spline import spline_at


def outputs_and_gradients(function, inputs, backend):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    output = function(*inputs, backend)
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
    return output, *torch.autograd.grad(output, inputs, upstream, allow_unused=True, materialize_grads=True)


def assert_matches_plain(function, inputs):
    fast, plain = (outputs_and_gradients(function, inputs, way) for way in (Backend.EXACT, Backend.PLAIN))
    assert plain[1].abs().max() > 0
    torch.testing.assert_close(fast, plain, atol=2e-4, rtol=2e-4)


def pooling(radius, channels=5, widths=(24, 70, 33)):
    first, middle, last = widths
    xyz = torch.rand(3, 150, 3)
    groups, pool = ball_query(xyz, xyz[:, :21], radius, 30, Backend.PLAIN), PooledMLP()
    shapes = (first, 3), (first, channels), (first,), (middle, first), (middle,), (last, middle)

    def function(xyz, features, *rest):
        return pool(xyz, features, xyz[:, :21], groups, Layers(*rest[:-1]), rest[-1])

    return function, [xyz, torch.randn(3, 150, channels), *(torch.randn(s) / max(s[-1], 1) ** 0.5 for s in shapes)]


@pytest.mark.parametrize("radius", [0.1, 0.3, 2.0], ids=["nearly empty", "ragged", "full"])
@pytest.mark.parametrize(("channels", "widths"), [(0, (64, 64, 128)), (5, (24, 70, 33))])
def test_pooled_mlp_matches_the_plain_version(radius, channels, widths):
    assert_matches_plain(*pooling(radius, channels, widths))


def test_fast_products_stay_close():
    function, inputs = pooling(0.3)
    fast, exact = (outputs_and_gradients(function, inputs, way) for way in (Backend.FAST, Backend.EXACT))
    torch.testing.assert_close(fast[0], exact[0], atol=0.03, rtol=0.03)
    for mine, true in zip(fast[1:], exact[1:], strict=True):
        assert torch.cosine_similarity(mine.flatten(), true.flatten(), 0) > 0.9


def test_changed_weights_are_repacked():
    function, inputs = pooling(0.3)
    before = function(*inputs, Backend.EXACT)
    inputs[-1].mul_(2)
    torch.testing.assert_close(function(*inputs, Backend.EXACT), 2 * before)


@pytest.mark.parametrize(("distance", "radial"), [(0.3, 1.0), (0.99, 0.0)])
def test_surface_gradient_is_tangential_at_the_edge_of_a_ball(distance, radial):
    xyz = torch.tensor([[[0.0, 0, 0], [distance, 0, 0]]], requires_grad=True)
    one, zero = torch.ones(1, 1), torch.zeros(1)
    layers = Layers(torch.tensor([[1.0, 1, 0]]), torch.ones(1, 0), zero, one, zero, one)
    groups = ball_query(xyz, xyz[:, :1], 1.0, 2, Backend.SURFACE)
    PooledMLP()(xyz, torch.ones(1, 2, 0), xyz[:, :1], groups, layers, Backend.SURFACE).sum().backward()
    torch.testing.assert_close(xyz.grad[0], torch.tensor([[-radial, -1, 0], [radial, 1, 0]]), atol=1e-5, rtol=0)


def test_surface_gradient_is_the_same_off_the_compiled_kernels():
    function, inputs = pooling(0.3)
    inputs = [(tensor / 4).bfloat16().float() if tensor.ndim < 3 else tensor for tensor in inputs]
    fast, exact = (outputs_and_gradients(function, inputs, way)[1] for way in (Backend.SURFACE, Backend.EXACT))
    plain = outputs_and_gradients(function, [tensor.double() for tensor in inputs], Backend.SURFACE)[1].float()
    assert (fast - plain).norm() < 0.5 * (exact - plain).norm()


def test_unit_sphere_matches_the_plain_version():
    turn = torch.linalg.qr(torch.randn(3, 3)).Q
    assert_matches_plain(lambda clouds, way: in_unit_sphere(clouds, turn, way), [3 + torch.randn(2, 50, 3)])


def test_pointwise_product_matches_the_plain_version():
    assert_matches_plain(PointwiseProduct(), [torch.randn(2, 131, 40), torch.randn(70, 40)])


def test_max_over_neighbours_matches_the_plain_version():
    neighbours = torch.randint(50, (2, 30, 7))
    assert_matches_plain(lambda values, way: max_over_neighbours(values, neighbours, way), [torch.randn(2, 50, 70)])


def test_spline_matches_the_plain_version():
    places = 1 + torch.rand(200, 3) * torch.tensor([3.9, 4.9, 5.9])
    assert_matches_plain(lambda controls, way: spline_at(places, controls, way), [torch.randn(7, 8, 9, 3)])


def test_kernels_are_right_without_wide_vectors_or_bfloat16():
    tests = [f"{__file__}::test_pooled_mlp_matches_the_plain_version"]
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *tests], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
