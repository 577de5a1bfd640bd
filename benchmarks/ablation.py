"""The surface attack with one of its mechanisms switched off at a time. Finished attacks in --out are kept."""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import advshape
from advshape.attacks.surface.surface import Surface

USUAL = Surface("distance", steps=1000, patience=1).tuning
VARIANTS = {
    "all": {},
    "all, with another seed": {},
    "no sliding cost": {"sliding_cost": 0.0},
    "no overreach": {"overreach": 1.0},
    "no unsliding": {"shape": replace(USUAL.shape, unsliding=0.0)},
    "plain Adam": {"shape": replace(USUAL.shape, shared_power=1e-6)},
    "one shape of step": {"hard_shape": USUAL.shape},
    "no decay of the rate": {"least_rate_share": 1.0},
    "no running mean": {"averaging": 1.0},
    "no resizing": {"size_per_shortfall": 0.0},
    "no untangling on the way": {"steps_per_untangling": 10_000},
    "no wall guard": {"wall_weight": 0.0},
    "no area guards": {"base_weight": 0.0, "growth_weight": 0.0},
}


def attacked(victim, path, variant, target):
    """Success at any heading, mean distance and CPU seconds. With no solid, success is 0."""
    attack = type("Variant", (Surface,), {"tuning": replace(USUAL, **VARIANTS[variant])})("distance")
    options = {"label": path.parent.name, "up": "z", "seed": int("seed" in variant), "conditions": "any_heading"}
    start = time.process_time()
    try:
        result = advshape.attack(victim, path, method=attack, target=target, **options)
    except advshape.InputError:
        return 0.0, np.nan, time.process_time() - start
    return result.success["any_heading"], result.distortion["mean_surface_distance"], time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path, help="a folder of CLASS/FILE, Z up")
    parser.add_argument("--out", type=Path, required=True, help="a JSON file")
    parser.add_argument("--model", default="ssg-1024")
    parser.add_argument("--target")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    args = parser.parse_args()
    victim = advshape.load_victim(args.model)
    found = json.loads(args.out.read_text()) if args.out.exists() else {}
    for folder in sorted(args.objects.iterdir()):
        path = next(p for p in sorted(folder.iterdir()) if advshape.classify(victim, p).label == folder.name)
        for variant in dict.fromkeys(["all", *args.variants]):
            if path.name not in found.setdefault(variant, {}):
                found[variant][path.name] = attacked(victim, path, variant, args.target)
                args.out.write_text(json.dumps(found))
    print("| Variant | Success | Distance, against all | CPU seconds |\n|---|---|---|---|")
    usual = np.array(list(found["all"].values()), float)
    for variant in dict.fromkeys(["all", *args.variants]):
        success, distance, seconds = np.array(list(found[variant].values()), float).T
        ratio = np.exp(np.nanmean(np.log(distance / usual[:, 1])))
        print(f"| {variant} | {np.nanmean(success):.0%} | {ratio:.2f} | {seconds.mean():.0f} |")


if __name__ == "__main__":
    main()
