"""Forward and backward for each architecture, and a training epoch, beside the plain dense versions."""

import time

import numpy as np
import torch
from step import sample_clouds

from advshape.kernels.backend import Backend
from advshape.models.zoo.layouts import ARCHITECTURES
from advshape.models.zoo.network import Options
from advshape.models.zoo.pointnet import PointNet
from advshape.training.data import LabelledClouds
from advshape.training.settings import TrainingSettings
from advshape.training.trainer import Trainer


def median_seconds(work, repeats):
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return np.median(times[1:])


def pass_seconds(network, clouds, backend):
    def work():
        moved = clouds.clone().requires_grad_()
        network(moved, backend)[:, 0].sum().backward()

    return median_seconds(work, 3) / len(clouds)


def training_seconds(points, backend):
    """For each cloud of a full-resolution epoch, with augmentation and the optimiser."""
    rows = np.arange(512)
    clouds = LabelledClouds(points[rows % len(points)], rows % 2, ("a", "b"), rows.astype(str))
    trainer = Trainer(clouds, TrainingSettings(coarse_share=0), torch.device("cpu"))
    trainer.backend = backend
    steps = trainer.run_epoch()
    return median_seconds(lambda: next(steps), 2) / trainer.settings.batch_size


def report(name, fast, plain):
    print(f"| {name} | {1e3 * fast:.1f} | {1e3 * plain:.0f} | {plain / fast:.1f} |")


def main():
    print("| Forward and backward | ms a cloud | Plain | Times faster |\n|---|---|---|---|")
    points = np.array([cloud.points for cloud in sample_clouds(8, 2048)], np.float32)
    clouds = torch.from_numpy(points[:, :1024])
    for name, build in {**ARCHITECTURES, "pointnet with T-Nets": lambda options: PointNet(options, True, True)}.items():
        network = build(Options(40)).eval().requires_grad_(False)
        plain = min(pass_seconds(network, clouds[:batch], Backend.PLAIN) for batch in (1, 4))
        report(name, pass_seconds(network, clouds, Backend.FAST), plain)
    report("ssg training", *(training_seconds(points, backend) for backend in (Backend.FAST, Backend.PLAIN)))


if __name__ == "__main__":
    main()
