"""The time of one step of the paper's attack, beside the plain dense version, and the peak memory."""

import argparse
import resource
import time

import numpy as np
import torch

import advshape
from advshape.attacks.base import Task
from advshape.attacks.batch import Batch
from advshape.attacks.loop import Adam
from advshape.attacks.points.knn import KNN
from advshape.attacks.points.losses import chamfer_and_smoothing
from advshape.core.constraints import SHIFT
from advshape.core.goal import Goal
from advshape.core.model import Output
from advshape.geometry.cloud import CLOUD_SIZE
from advshape.geometry.printer import Printer
from advshape.geometry.samples import SAMPLES
from advshape.kernels.backend import Backend
from advshape.models.probes import probe
from advshape.sensing.conditions import Points, Specimen
from advshape.sensing.threat import Threat
from advshape.trials.side_by_side import run_each

PAPER_THREAT = Threat(SHIFT, 0.1, Points(), Printer(1))
_PLAIN_BYTES_PER_OBJECT = 7.5e7


def sample_clouds(count, points):
    shapes = [advshape.load_shape(name) for name in SAMPLES[:count]]
    clouds = [shape.frame.cloud(shape.sample(points, np.random.default_rng(0))) for shape in shapes]
    return [clouds[index % len(clouds)] for index in range(count)]


def fast_step(victim, objects, steps):
    """All 10,000 points. κ is infinite, so no step skips its backward pass."""
    attack, model = KNN(steps, confidence=np.inf), probe(victim)
    tasks = [
        Task(model, Goal(0), Specimen(cloud), PAPER_THREAT, np.random.default_rng(0))
        for cloud in sample_clouds(objects, CLOUD_SIZE)
    ]
    start = time.perf_counter()
    if model.runs_compiled:
        list(run_each(lambda task, _: attack.run(task), tasks, side_by_side=True, description="", progress=False))
    else:
        attack.run_batch(Batch(tasks))
    return (time.perf_counter() - start) / objects / steps


def plain_step(victim, batch):
    """Dense PyTorch at its default precision. Like the public ports, it moves only the victim's number of points."""
    clean = torch.tensor(np.array([cloud.points for cloud in sample_clouds(batch, victim.points)]))
    clean = clean.to(victim.device, torch.float32)
    moved, optimiser, times = clean.clone().requires_grad_(), Adam(KNN.rate), []
    for _ in range(7):
        start = time.perf_counter()
        loss = Goal(0).margin(Output(victim.logits(moved, Backend.PLAIN)))
        chamfer, smoothing = chamfer_and_smoothing(
            moved, clean, moved, KNN.neighbours, KNN.outlier_sigmas, Backend.PLAIN
        )
        loss = loss + KNN.chamfer_weight * chamfer
        optimiser.step(moved.detach(), *torch.autograd.grad((loss + KNN.smoothing_weight * smoothing).sum(), moved))
        moved[0, 0, 0].item()  # Waits for a GPU.
        times.append((time.perf_counter() - start) / batch)
    return np.median(times[2:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="ssg-1024")
    parser.add_argument("--steps", type=int, help="default: 200 on the CPU, 1,000 on a GPU")
    parser.add_argument("--device")
    args = parser.parse_args()
    victim = advshape.load_victim(args.model, device=args.device)
    on_gpu, fast = victim.device.type == "cuda", {}
    for objects in (1, 8, 32, 128) if on_gpu else (1, 8):
        fast_step(victim, objects, 3)
        fast[objects] = fast_step(victim, objects, args.steps or (1000 if on_gpu else 200))
    memory = (
        torch.cuda.max_memory_reserved() / 1e9 if on_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    )
    room = torch.cuda.mem_get_info()[0] / _PLAIN_BYTES_PER_OBJECT if on_gpu else 8
    plain = {batch: plain_step(victim, batch) for batch in (1, 2, 4, 8, 32, 128, 512, 1024) if batch <= room}
    best = min(plain, key=plain.get)
    print("| One step | ms an object | Times faster |\n|---|---|---|")
    print(f"| Plain, at its best batch size of {best} | {1e3 * plain[best]:.3g} | |")
    for objects, seconds in fast.items():
        print(f"| Fast, {objects} at once | {1e3 * seconds:.3g} | {plain[best] / seconds:.1f} |")
    where = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} cores"
    print(f"\n{where}; peak memory of the fast runs {memory:.2f} GB")
    print("Plain, ms an object:", ", ".join(f"{1e3 * seconds:.3g} at {batch}" for batch, seconds in plain.items()))


if __name__ == "__main__":
    main()
