"""`query` against a model that gives only its scores, and only its labels. The same command resumes."""

import argparse
from pathlib import Path

import numpy as np
import torch

import advshape
from advshape.models.probes import probe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("objects", help="a folder with one for each class, Z up")
parser.add_argument("model")
parser.add_argument("--weights")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--per-class", type=int, default=4)
args = parser.parse_args()
model = probe(advshape.load_victim(args.model, weights=args.weights))
FUNCTIONS = {"scores": model.victim.scores, "labels": lambda clouds: model.victim.scores(clouds).argmax(1)}

torch.set_num_threads(1)
print("| From | Objects | Success | Median clouds | Most | Mean distance |\n|---|---|---|---|---|---|")
for name, function in FUNCTIONS.items():
    victim = advshape.Victim(function, model.victim.classes, up="z", any_heading=model.findings.any_heading)
    options = {"methods": "query", "conditions": "uniform", "per_class": args.per_class, "up": "z", "workers": 0}
    done = advshape.evaluate(args.objects, args.out / name, models=victim, allow_low_accuracy=True, **options)
    own = done.rows[0]["own_condition"]
    rows = [row for row in done.rows if row[f"{own}_outcome"] in ("broken", "held")]
    success, queries, distance = (
        [row[key] for row in rows] for key in (f"{own}_success", "queries", "mean_surface_distance")
    )
    cells = f"{np.mean(success):.0%} | {np.median(queries):.0f} | {max(queries)} | {np.mean(distance):.3f}"
    print(f"| {name} | {len(rows)}, and {len(done.summary['failures'])} not evaluated | {cells} |", flush=True)
