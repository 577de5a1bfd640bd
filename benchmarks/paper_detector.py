"""Where `advshape reproduce` differs from the paper's Tables 7 and 8: the size of the noise, and the calibration."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from paper_study import Study, arguments, kept, on_all_cores, victim_on_cpu

from advshape.defenses.loading import load_defense
from advshape.formats.datasets import open_dataset
from advshape.formats.items import evenly
from advshape.judge.examiner import Examiner
from advshape.paper import figures as paper
from advshape.trials.first_look import clean_suspicions

CALIBRATION_OBJECTS = 500
DETECTORS = [load_defense(paper.siv(0.05, variance**2)) for variance in paper.SIV_VARIANCES]
"""The released code takes the table's σ² for the standard deviation."""


def of_clean(model, labelled):
    """Each detector's score; none if the model misreads the object."""
    found = clean_suspicions(victim_on_cpu(model), DETECTORS, labelled[0].shape(), labelled[1], 0)
    return [score for (score,) in found.values()]


def of_attacked(study, model, condition, entry):
    """Each detector's score on one draw; none if that draw doesn't meet the goal."""
    (name, (goal, shifts)), victim = entry, victim_on_cpu(model)
    rng = study.subject(name).shape.rng(0, "detector")
    cloud = study.judge(model, name, goal, shifts).wholes(condition, True)[0].subsets(1, victim.points, rng)
    if not goal.is_met(victim.scores(cloud).argmax(1))[0]:
        return []
    return [Examiner(victim).suspicions(cloud[0], detector, rng)[0] for detector in DETECTORS]


def scores(path, work, items):
    return np.array([found for found in kept(path, on_all_cores, work, items) if found])


def main():
    parser = arguments(__doc__)
    parser.add_argument("all_classes", type=Path, help="all of ModelNet40")
    parser.add_argument("--variant", default="ours")
    parser.add_argument("--condition", choices=["closest", "scan"], default="closest")
    args = parser.parse_args()
    study, model, clean = Study(args.objects, args.run), args.model, {}
    prefix = f"{study.folder / Path(model).stem}"
    for name, folder, up in (("six classes", args.objects, "z"), ("all classes", args.all_classes, None)):
        items = evenly(open_dataset(folder, "test", up, victim_on_cpu(model).classes).items, CALIBRATION_OBJECTS)
        labelled = ((item.read(), item.label) for item in items)
        clean[name] = scores(Path(f"{prefix} {name} scores"), partial(of_clean, model), labelled)
    print("| Calibrated on | False alarms | Target |", " | ".join(f"{v:g}" for v in paper.SIV_VARIANCES), "| Off by |")
    print("|---" * (4 + len(DETECTORS)) + "|")
    for (name, usual), alarms, (number, target) in product(clean.items(), paper.SIV, enumerate(paper.TARGETS)):
        entries = study.attacked(model, args.variant, target).items()
        path = Path(f"{prefix} {args.variant} {target} {args.condition} scores")
        shown = scores(path, partial(of_attacked, study, model, args.condition), entries).reshape(-1, len(DETECTORS))
        passing, theirs = 100 * (shown <= np.quantile(usual, 1 - alarms, 0)).mean(0), paper.SIV[alarms][number]
        cells = " | ".join(f"{ours:.0f} / {figure:.0f}" for ours, figure in zip(passing, theirs, strict=True))
        gap = np.abs(passing - theirs).mean()
        print(f"| {name} ({len(usual)}) | {alarms:.0%} | {target} ({len(shown)}) | {cells} | {gap:.1f} |", flush=True)


if __name__ == "__main__":
    main()
