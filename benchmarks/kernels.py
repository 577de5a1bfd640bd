"""What each small Numba kernel saves over its plain version, in one step of the attack that uses it, on one core."""

import time

import numpy as np
import torch

from advshape.attacks.points.losses import chamfer_and_smoothing
from advshape.geometry.cloud import subset
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.scaling import in_unit_sphere
from advshape.kernels.shifts import outside_and_within
from advshape.kernels.spacing import Penalties, subset_and_penalty
from advshape.kernels.spline import spline_at
from advshape.kernels.subsets import subsets

torch.set_num_threads(1)
RNG = np.random.default_rng(0)
ALL, NORMALS = torch.randn(1, 10_000, 3, requires_grad=True), torch.randn(1, 10_000, 3)
DRAWN, ROWS = torch.randn(1, 1024, 3, requires_grad=True), torch.randint(10_000, (1, 1024))
PLACES, CONTROLS = 2 + 20 * torch.rand(4096, 3), torch.randn(25, 25, 25, 3, requires_grad=True)


def penalties(backend):
    """Both versions search for neighbours with the same kernel."""
    if backend is Backend.PLAIN:
        chamfer, smoothing = chamfer_and_smoothing(take(ALL, ROWS), NORMALS, ALL, 5, 1.1, Backend.FAST)
        (5 * chamfer + 3 * smoothing).backward()
    else:
        subset_and_penalty(ALL, NORMALS, ROWS, Penalties(5.0, 3.0, 5, 1.1))[1].backward()


def subset_ahead(backend):
    return subset(10_000, 1024, RNG) if backend is Backend.PLAIN else subsets(10_000, 1024, 1, RNG)


KERNELS = {
    "Unit sphere": lambda backend: in_unit_sphere(DRAWN, torch.eye(3), backend).sum().backward(),
    "Projection": lambda backend: outside_and_within(ALL.detach(), NORMALS, 0.1, "project", backend),
    "Penalties": penalties,
    "Subset": subset_ahead,
    "Spline": lambda backend: spline_at(PLACES, CONTROLS, backend).sum().backward(),
}


def microseconds(work, backend):
    times = []
    for _ in range(200):
        start = time.perf_counter()
        work(backend)
        times.append(time.perf_counter() - start)
    return 1e6 * np.median(times)


if __name__ == "__main__":
    print("| Kernel | Microseconds | Plain |\n|---|---|---|")
    for name, work in KERNELS.items():
        print(f"| {name} | {microseconds(work, Backend.FAST):.0f} | {microseconds(work, Backend.PLAIN):.0f} |")
