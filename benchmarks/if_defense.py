"""The accuracies of IF-Defense (Wu et al., 2020) beside ours, and what is left of each defence under `standard`.

As there, the attacks see the exact cloud, don't know the defence, and aim at a random target, except for drop-200.
Objects come in one seeded random order of the test split. Rows that are already in --rows are kept, so it resumes.
"""

import argparse
import csv
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import advshape
from advshape.attacks.base import Task
from advshape.attacks.standard.standard import Standard
from advshape.core.clouds import Clouds
from advshape.core.constraints import SHIFT
from advshape.core.goal import Goal
from advshape.defenses.defense import UNDEFENDED, load_defense
from advshape.defenses.dup_net import DUPNet
from advshape.formats.datasets import open_dataset
from advshape.geometry.cloud import Cloud
from advshape.geometry.normals import estimate_normals
from advshape.geometry.printer import Printer
from advshape.models.probes import probe
from advshape.sensing.conditions import Exact, Specimen
from advshape.sensing.threat import Threat
from advshape.training.data import load_splits


class Run(NamedTuple):
    method: str | None
    target: str | None = "random"


ADVPC_SCRIPT = "advpc:confidence=0,view_weight=0.2,distance_weight=10,budget=0.2"
"""IF-Defense made its AdvPC clouds with that paper's own script. These are the script's defaults, not the paper's."""
TABLE = {
    "clean": Run(None),
    "perturb": Run("perturb:searches=2,steps=100"),
    "knn": Run("knn:outlier_sigmas=1.05,steps=250,rate=0.004"),
    "drop-200": Run("drop", None),
    "advpc": Run(f"{ADVPC_SCRIPT},starts=1,steps=80"),
}
"""With fewer steps than were published."""
VARIANTS = {
    "perturb-all-steps": Run("perturb"),
    "knn-all-steps": Run("knn:outlier_sigmas=1.05"),
    "knn-inward-reset": Run(f"{TABLE['knn'].method},inward=reset"),
    "knn-confidence-5": Run(f"{TABLE['knn'].method},confidence=5"),
    "advpc-all-steps": Run(ADVPC_SCRIPT),
    "advpc-as-its-paper": Run("advpc:starts=1,steps=80", None),
}
"""Each is compared with the table's attack that its name starts with, on the same objects."""
RUNS = TABLE | VARIANTS
PUBLISHED = {
    "pointnet": {
        "none": (88.41, 0.00, 8.51, 40.24, 0.00),
        "sor": (87.88, 82.81, 76.63, 42.59, 75.45),
        "dup-net": (87.76, 84.56, 80.31, 46.92, 77.55),
    },
    "ssg": {
        "none": (89.34, 0.00, 0.00, 68.96, 0.56),
        "sor": (86.95, 77.67, 61.35, 69.17, 66.26),
        "dup-net": (85.78, 80.63, 74.88, 72.00, 64.76),
    },
}
DEFENSES = "none", "sor", "dup-net"
FIELDS = "model", "architecture", "attack", "object", "label", *DEFENSES, "change", "steps", "seconds"
"""Under each defence is 1 if the answer is right. The change is the cloud's L2, or the shift that `standard` needed."""


def chosen_objects(dataset, count):
    test = load_splits(open_dataset(dataset, "test", None), 0, dataset)["test"]
    for row in np.random.default_rng(0).permutation(len(test))[:count]:
        points = test.points[row, :1024].astype(float)
        points -= points.mean(0)
        yield int(row), test.classes[test.labels[row]], points / np.linalg.norm(points, axis=1).max()


@torch.no_grad()
def is_right(model, points, label, seed):
    """In one pass, and not centred or scaled again."""
    logits = model(Clouds(torch.from_numpy(points).float()[None]), np.random.default_rng(seed)).logits
    return int(model.about.classes[logits.argmax()] == label)


def unaware(victim, models, run, number, label, points):
    found = {"change": 0, "steps": 0}
    if run.method:
        result = advshape.attack(
            victim, points, method=run.method, target=run.target, label=label, up="z", protocol="benchmark"
        )
        points = result.points
        found = {"change": result.distortion.get("whole_cloud_l2_shift", 0), "steps": result.provenance["steps"]}
    return found | {name: is_right(model, points, label, number) for name, model in models.items()}


def under_standard(model, number, label, points):
    """It knows the defence, and may move each point by 0.1, as kNN may. Each step sees one draw of a random defence."""
    if not is_right(model, points, label, number):
        return 0, {"change": 0, "steps": 0}
    clean = Specimen(Cloud(points, estimate_normals(points)))
    threat = Threat(SHIFT, SHIFT.default(len(points)), Exact(), Printer(1))
    goal = Goal(model.about.classes.index(label))
    proposal = Standard("shift").run(Task(model, goal, clean, threat, np.random.default_rng([number, 1])))
    found = {"change": proposal.details["change_needed"] or np.inf, "steps": proposal.steps}
    return is_right(model, proposal.points, label, number), found


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def append_row(path, row):
    is_new = not path.exists()
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, FIELDS, lineterminator="\n")
        if is_new:
            writer.writeheader()
        writer.writerow({key: f"{value:.3g}" if isinstance(value, float) else value for key, value in row.items()})


def measure(args, spec):
    victim = advshape.load_victim(spec)
    classifier = replace(probe(victim), normalises=False)
    defenses = UNDEFENDED, load_defense("sor-squared"), load_defense(DUPNet(args.pu_net))
    models = {name: defense.wrap(classifier) for name, defense in zip(DEFENSES, defenses, strict=True)}
    name = Path(spec).name
    done = {(row["attack"], int(row["object"])) for row in read_rows(args.rows) if row["model"] == name}
    attacks = [attack for attack in args.attacks if attack != "standard"]
    attacks += [f"standard {defense}" for defense in DEFENSES if "standard" in args.attacks]
    for number, label, points in chosen_objects(args.dataset, args.objects):
        for attack in (attack for attack in attacks if (attack, number) not in done):
            started = time.process_time()
            if attack in RUNS:
                found = unaware(victim, models, RUNS[attack], number, label, points)
            else:
                defense = attack.removeprefix("standard ")
                held, found = under_standard(models[defense], number, label, points)
                found[defense] = held
            about = {"model": name, "architecture": victim.network.architecture, "attack": attack}
            seconds = time.process_time() - started
            append_row(args.rows, about | {"object": number, "label": label, "seconds": seconds} | found)


def accuracy(rows, defense):
    return 100 * np.mean([int(row[defense]) for row in rows])


def print_table(runs, published):
    counts = [f"{attack} ({len(runs[attack])} objects)" for attack in TABLE if attack in runs]
    print(f"| Ours / theirs | {' | '.join(counts)} | Left under standard |\n{'|---' * (len(counts) + 2)}|")
    for defense in DEFENSES:
        pairs = zip(TABLE, published[defense], strict=True)
        cells = [f"{accuracy(runs[attack], defense):.1f} / {theirs:.1f}" for attack, theirs in pairs if attack in runs]
        left = ""
        if rows := runs.get(f"standard {defense}"):
            needed = np.median([float(row["change"]) for row in rows if int(row["steps"])])
            left = f"{sum(int(row[defense]) for row in rows)} of {len(rows)}; median shift needed {needed:.3f}"
        print(f"| {defense} | {' | '.join(cells)} | {left} |")


def print_variants(runs):
    print(f"\n| Variant / the table's attack | Objects | {' | '.join(DEFENSES)} | Median L2 |\n{'|---' * 6}|")
    for variant in (name for name in VARIANTS if name in runs):
        usual = runs.get(next(name for name in TABLE if variant.startswith(name)), [])
        shared = {row["object"] for row in runs[variant]} & {row["object"] for row in usual}
        if shared:
            pair = [[row for row in rows if row["object"] in shared] for rows in (runs[variant], usual)]
            cells = [" / ".join(f"{accuracy(rows, defense):.0f}" for rows in pair) for defense in DEFENSES]
            changes = " / ".join(f"{np.median([float(row['change']) for row in rows]):.2f}" for rows in pair)
            print(f"| {variant} | {len(shared)} | {' | '.join(cells)} | {changes} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, nargs="?", help="ModelNet40 in HDF5; without it, the rows are printed")
    parser.add_argument("--pu-net", help="PU-Net's weights")
    parser.add_argument("--rows", type=Path, default=Path(__file__).with_suffix(".csv"))
    parser.add_argument("--models", nargs="+", default=["pointnet", "ssg-1024"], help="PointNets or SSGs")
    parser.add_argument("--attacks", nargs="+", default=list(TABLE), choices=[*RUNS, "standard"])
    parser.add_argument("--objects", type=int, default=120)
    args = parser.parse_args()
    for spec in args.models if args.dataset else []:
        measure(args, spec)
    by_model = {}
    for row in read_rows(args.rows):
        by_model.setdefault((row["model"], row["architecture"]), {}).setdefault(row["attack"], []).append(row)
    for (model, architecture), runs in by_model.items():
        print(f"\n{model}: accuracy in percent\n")
        print_table(runs, PUBLISHED[architecture])
        if runs.keys() & VARIANTS.keys():
            print_variants(runs)


if __name__ == "__main__":
    main()
