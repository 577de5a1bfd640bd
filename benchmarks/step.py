"""The time of one step of the paper's attack, beside the plain dense version, and the peak memory."""

import argparse
import resource
import time

import numpy as np
import torch

import advshape
from advshape.api.batches import run_each
from advshape.attacks.base import Task
from advshape.attacks.goal import Goal
from advshape.attacks.knn import KNN
from advshape.attacks.loop import Adam
from advshape.attacks.losses import chamfer_and_smoothing
from advshape.geometry.cloud import CLOUD_SIZE
from advshape.geometry.samples import SAMPLES
from advshape.kernels.backend import Backend


def sample_clouds(count, points):
    shapes = [advshape.load_shape(SAMPLES[index % len(SAMPLES)]) for index in range(count)]
    return [shape.frame.cloud(shape.sample(points, np.random.default_rng(0))) for shape in shapes]


def fast_step(victim, objects, steps):
    """All 10,000 points. κ is infinite, so no step skips its backward pass."""

    def work(cloud, report):
        task = Task(victim, Goal(0), cloud, None, 0.1, False, None, 0, np.random.default_rng(0), None)
        KNN(steps, confidence=np.inf).run(task)

    clouds, start = sample_clouds(objects, CLOUD_SIZE), time.perf_counter()
    list(run_each(work, clouds, side_by_side=True, description="", progress=False))
    return (time.perf_counter() - start) / objects / steps


def plain_step(victim, batch):
    """Dense float32 PyTorch. It moves only the victim's own number of points, as the public ports do."""
    clean = torch.tensor(np.array([cloud.points for cloud in sample_clouds(batch, victim.points)])).float()
    moved, optimiser, times = clean.clone().requires_grad_(), Adam(KNN.rate), []
    for _ in range(7):
        start = time.perf_counter()
        loss = Goal(0).margin(victim.logits(moved, Backend.PLAIN))
        chamfer, smoothing = chamfer_and_smoothing(
            moved, clean, moved, KNN.neighbours, KNN.outlier_sigmas, Backend.PLAIN
        )
        loss = loss + KNN.chamfer_weight * chamfer
        optimiser.step(moved.detach(), *torch.autograd.grad((loss + KNN.smoothing_weight * smoothing).sum(), moved))
        times.append((time.perf_counter() - start) / batch)
    return np.median(times[2:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="ssg-1024")
    parser.add_argument("--steps", type=int, default=200)
    args = parser.parse_args()
    victim = advshape.load_victim(args.model)
    fast_step(victim, 1, 3)
    fast = {objects: fast_step(victim, objects, args.steps) for objects in (1, 8)}
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    plain = min(plain_step(victim, batch) for batch in (1, 2, 4, 8))
    print("| One step | ms an object | Times faster |\n|---|---|---|")
    print(f"| Plain, at its best batch size | {1e3 * plain:.1f} | |")
    for objects, seconds in fast.items():
        print(f"| Fast, {objects} at once | {1e3 * seconds:.1f} | {plain / seconds:.1f} |")
    print(f"\n{torch.get_num_threads()} cores; peak memory of the fast runs {memory:.2f} GB")


if __name__ == "__main__":
    main()
