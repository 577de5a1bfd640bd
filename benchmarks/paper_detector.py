"""Where `advshape reproduce` differs from the paper's Tables 7 and 8: the size of the noise, and the calibration."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from paper_study import Study, arguments, kept, model_on_cpu, on_all_cores

from advshape.defenses.defense import load_defense
from advshape.formats.datasets import open_dataset
from advshape.formats.items import evenly
from advshape.options import TrialOptions
from advshape.paper import figures as paper
from advshape.trials.first_look import Sample, clean_suspicions

CALIBRATION_OBJECTS = 500
DETECTORS = [load_defense(paper.siv(0.05, variance**2)) for variance in paper.SIV_VARIANCES]
"""The released code takes the table's σ² for the standard deviation."""


def of_clean(model, labelled):
    """Each detector's score; none if the model misreads the object."""
    found = clean_suspicions(model_on_cpu(model), DETECTORS, Sample(labelled[0].shape(), labelled[1]), TrialOptions())
    return [score for (score,) in found.values()]


def of_attacked(study, model, condition, entry):
    """Each detector's score on one draw; none if that draw doesn't meet the goal."""
    (name, (goal, shifts)), classifier = entry, model_on_cpu(model)
    judge = study.judge(model, name, goal, shifts)
    detectors = (alone for detector in DETECTORS for alone in detector.each_detector())
    answers = [judge.answers(detector.wrap(classifier), condition, "adversarial", 1) for detector in detectors]
    return [np.exp(each.alarms[0]) for each in answers] if goal.is_met(answers[0].classes)[0] else []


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
        items = evenly(open_dataset(folder, "test", up, model_on_cpu(model).about.classes).items, CALIBRATION_OBJECTS)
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
