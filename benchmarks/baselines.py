"""CPU times of advpc, aof, hit-adv and dup-net for one cloud, on the kernels and in plain PyTorch, in one run."""

import argparse
import time
from contextlib import nullcontext
from functools import partial
from unittest import mock

import numpy as np
import torch

import advshape
from advshape.defenses.dup_net import DUPNet
from advshape.kernels.backend import Backend

ATTACKS = {"advpc:starts=1,confidence=1e6": 400, "aof:starts=1,confidence=1e6": 400, "hit-adv:searches=1": 1000}
"""Set so that none stops early, with the most steps that each takes by default."""
STEPS = 20


def seconds(work, is_plain, repeats):
    times = []
    with mock.patch.object(Backend, "is_compiled_for", return_value=False) if is_plain else nullcontext():
        for _ in range(repeats):
            started = time.process_time()
            work()
            times.append(time.process_time() - started)
    return min(times)


def attack_times(victim, cloud, method, is_plain):
    """Of all that comes before and after the steps, and of a step."""
    attack = partial(advshape.attack, victim, cloud, method=method, protocol="benchmark")
    fixed, whole = (seconds(partial(attack, steps=steps), is_plain, 2) for steps in (0, STEPS))
    return fixed, (whole - fixed) / STEPS


def print_row(name, fast, plain, whole=""):
    print(f"| {name} | {1e3 * fast:.1f} | {1e3 * plain:.1f} | {plain / fast:.1f} | {whole} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pu-net", required=True, help="PU-Net's weights")
    parser.add_argument("--models", nargs="+", default=["pointnet", "ssg-1024"])
    args = parser.parse_args()
    torch.set_num_threads(1)
    chair = advshape.load_shape("chair")
    cloud = chair.frame.points(chair.sample(1024, np.random.default_rng(0)).points)
    defense = DUPNet(args.pu_net)
    defense.read_files()
    print("| | Kernels, ms | Plain, ms | Times faster | Seconds for all default steps, by these |\n" + "|---" * 5 + "|")
    for model in args.models:
        victim = advshape.load_victim(model, device="cpu")
        for method, steps in ATTACKS.items():
            fast, plain = (attack_times(victim, cloud, method, is_plain) for is_plain in (False, True))
            whole = " against ".join(f"{fixed + steps * step:.1f}" for fixed, step in (fast, plain))
            print_row(f"A step of {method.partition(':')[0]} on {model}", fast[1], plain[1], whole)
    points = torch.from_numpy(cloud).float()[None]
    for name, work in {
        "dup-net": lambda: defense.purify_tensor(points),
        "dup-net and its gradient": lambda: defense.purify_tensor(points.clone().requires_grad_()).sum().backward(),
    }.items():
        print_row(name, *(seconds(work, is_plain, 5) for is_plain in (False, True)))


if __name__ == "__main__":
    main()
