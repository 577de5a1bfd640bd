"""The success that is reported for attacks on the exact cloud, beside that of plain PyTorch on the saved clouds.

The plain pass runs the dense layers, and starts each level's farthest-point sampling at a random point.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import advshape
from advshape.kernels.backend import Backend
from advshape.models.zoo.network import Sampling

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
parser.add_argument("checkpoint", help="a PointNet++ from a public port")
parser.add_argument("--out", type=Path, required=True)
args = parser.parse_args()
victim, classes = advshape.load_victim(args.checkpoint), advshape.MODELNET40[::2]
options = {"methods": "perturb,pgd,si-adv", "protocol": "benchmark", "only": classes, "per_class": 1, "workers": 0}
done = advshape.evaluate(args.dataset, args.out, models=victim, **options)
print("| Attack | Objects | Reported | Plain PyTorch |\n|---|---|---|---|")
for attack, result in zip(done.summary["attacks"], done.summary["results"], strict=True):
    saved, fooled = np.load(args.out / attack["clouds"]), []
    rows = [row for row in done.rows if row["method"] == attack["method"]]
    for row, cloud, label in zip(rows, saved["test_pc"], saved["test_label"], strict=True):
        if row["outcome"] in ("broken", "held"):
            clouds = torch.from_numpy(cloud).expand(8, -1, -1)
            answers = victim.module(clouds, Backend.PLAIN, Sampling(torch.rand(8, 2))).argmax(1)
            fooled.append((answers != label).float().mean())
    print(f"| `{attack['method']}` | {len(fooled)} | {result['success']['rate']:.1%} | {np.mean(fooled):.1%} |")
