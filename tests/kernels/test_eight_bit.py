"""Frozen layers, which multiply in 8 bits where the CPU can."""

import os
import subprocess
import sys

import pytest
import torch

from advshape.kernels.backend import Backend
from advshape.kernels.cpu.vector_ir import HAS_BYTES, HAS_VNNI
from advshape.kernels.grouping import ball_query
from advshape.kernels.pooled_mlp import Layers, PooledMLP


def pooled_and_gradient(layers, features, backend, size=100, upstream_scale=1.0):
    generator = torch.Generator().manual_seed(1)
    xyz = torch.rand(*features.shape[:2], 3, generator=generator)
    groups, features = ball_query(xyz, xyz[:, :21], 0.6, size, Backend.PLAIN), features.clone().requires_grad_()
    pooled = PooledMLP()(xyz, features, xyz[:, :21], groups, layers, backend)
    upstream = upstream_scale * torch.rand(pooled.shape, generator=generator)
    return pooled.detach(), torch.autograd.grad(pooled, features, upstream)[0]


def random_layers(channels=70, first=130, middle=70, last=33):
    shapes = (first, 3), (first, channels), (first,), (middle, first), (middle,), (last, middle)
    return Layers(*(torch.randn(shape) / shape[-1] ** 0.5 for shape in shapes))


def error(found, true):
    return ((found.double() - true).norm() / true.double().norm()).item()


@pytest.mark.parametrize("decades", [0, 6], ids=["equal channels", "very unequal channels"])
@pytest.mark.parametrize(("size", "gradient_error"), [(1, 0.25), (100, 0.45)])
def test_frozen_layers_stay_close(decades, size, gradient_error):
    """The gradient is that of the rounded network, in which some other members win."""
    plain, features = random_layers(), torch.randn(2, 150, 70)
    a, b, c, d = (10 ** (decades * (torch.rand(count) - 0.5)) for count in (70, 130, 70, 33))
    first = plain.position * b[:, None], plain.feature * b[:, None] / a, plain.first_bias * b
    rescaled = Layers(*first, plain.middle * c[:, None] / b, plain.middle_bias * c, plain.last * d[:, None] / c)
    fast, true = (pooled_and_gradient(rescaled, features * a, way, size) for way in (Backend.FAST, Backend.PLAIN))
    assert error(fast[0] / d, true[0] / d) < 0.06
    assert error(fast[1] * a, true[1] * a) < gradient_error


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("used", [1, 2, 128])
def test_the_largest_sums_do_not_overflow(sign, used):
    """Weights that are parallel to their inputs."""
    weight = torch.zeros(128, 128)
    weight[:used, :used] = 1
    layers = Layers(torch.zeros(128, 3), sign * weight, torch.zeros(128), weight, torch.zeros(128), sign * weight)
    features = sign * weight[0].expand(1, 30, 128)
    fast, true = (pooled_and_gradient(layers, features, way, size=1) for way in (Backend.FAST, Backend.PLAIN))
    assert max(map(error, fast, true)) < 0.1


@pytest.mark.parametrize("scale", [0.0, 2.0**-60, 2.0**60])
def test_the_gradient_follows_any_scale_of_the_loss(scale):
    layers, features = random_layers(), torch.randn(1, 50, 70)
    usual, scaled = (pooled_and_gradient(layers, features, Backend.FAST, 8, factor)[1] for factor in (1.0, scale))
    torch.testing.assert_close(scaled / (scale or 1), usual if scale else 0 * usual)


@pytest.mark.skipif(not HAS_BYTES, reason="needs AVX2")
def test_only_frozen_layers_are_rounded_to_8_bits():
    layers, features, pool = random_layers(), torch.randn(1, 50, 70), PooledMLP()
    xyz = torch.rand(1, 50, 3)
    inputs = xyz, features, xyz, ball_query(xyz, xyz, 0.5, 8, Backend.PLAIN), layers
    true, frozen = pool(*inputs, Backend.PLAIN), pool(*inputs, Backend.FAST)
    layers.middle.requires_grad_()
    assert error(pool(*inputs, Backend.FAST), true) < 0.5 * error(frozen, true)


@pytest.mark.skipif(not HAS_VNNI, reason="the tests above did so, or the CPU has no AVX2")
def test_16_bit_sums_are_right_with_avx2_alone():
    environment = {**os.environ, "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+avx,+bmi"}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not only_frozen"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
