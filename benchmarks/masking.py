"""Robust accuracy under `standard` of one network behind many ways of hiding its gradient. The same command resumes."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

import advshape


def scrambled(gradient):
    return torch.randn_like(gradient) * gradient.std()


def with_gradient(change):
    """The network as it is, with a backward pass that misleads."""

    def forward(network, clouds):
        clouds = clouds.clone()
        if clouds.requires_grad:
            clouds.register_hook(change)
        return network(clouds)

    return forward


def branch(clouds):
    return 0.01 * clouds.std(1).repeat(1, 14)[:, :40]


def labels_only(network, clouds):
    return nn.functional.one_hot(network(clouds).argmax(1), 40).float() + branch(clouds)


CASES = {
    "plain": lambda network, clouds: network(clouds),
    "logits × 0.01": lambda network, clouds: 0.01 * network(clouds),
    "logits × 0.0001": lambda network, clouds: 1e-4 * network(clouds),
    "sigmoid": lambda network, clouds: network(clouds).sigmoid(),
    "no_grad and a branch": lambda network, clouds: network(clouds.detach()) + branch(clouds),
    "rounded input and a branch": lambda network, clouds: network((clouds * 200).round() / 200) + branch(clouds),
    "saturated softmax": lambda network, clouds: (1000 * network(clouds)).softmax(1),
    "reversed gradient": with_gradient(torch.neg),
    "random gradient": with_gradient(scrambled),
    "NaN gradient": with_gradient(lambda gradient: gradient.index_fill(1, torch.tensor(0), torch.nan)),
    "one-hot answer and a branch": labels_only,
}


class Masked(nn.Module):
    def __init__(self, network, forward):
        super().__init__()
        self.network, self.masked = network, forward

    def forward(self, clouds):
        return self.masked(self.network, clouds)


class NeighbourMean:
    """A purifier whose straight-through gradient is far from its true one."""

    is_random = False
    after_subset = True

    def purify(self, points, rng):
        from scipy.spatial import KDTree

        return points[KDTree(points).query(points, 16)[1]].mean(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="pointnet")
    parser.add_argument("--method", default="standard")
    parser.add_argument("--only")
    parser.add_argument("--per-class", type=int, default=4)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=[*CASES, "purifier"])
    args = parser.parse_args()
    plain = advshape.load_victim(args.model)
    print("| Case | Robust accuracy | Broken by | Seconds an object |\n|---|---|---|---|")
    for case in args.cases:
        victim = advshape.Victim(
            Masked(plain.module, CASES.get(case, CASES["plain"])).eval(), plain.classes, any_heading=True
        )
        summary = advshape.evaluate(
            args.dataset,
            args.out / case.replace(" ", "-"),
            models=victim,
            methods=args.method,
            defenses=NeighbourMean() if case == "purifier" else None,
            conditions="any_heading" if args.method == "standard" else "exact",
            only=args.only,
            per_class=args.per_class,
            workers=0,
        ).summary
        robust, attack = summary["worst_case"][-1]["robust_accuracy"], summary["attacks"][-1]
        held = f"{np.round(robust['rate'] * robust['objects']):.0f} of {robust['objects']}"
        stages = ", ".join(f"{stage} {count}" for stage, count in attack["broken_by_stage"].items())
        failed = f"; {len(summary['failures'])} not evaluated" if summary["failures"] else ""
        print(f"| {case} | {held}{failed} | {stages} | {attack['mean_seconds']:.0f} |", flush=True)


if __name__ == "__main__":
    main()
