"""Attacks the first correctly classified objects of each class in a folder, and prints the means.

Results that are already in --out are kept, so the same command resumes.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np

import advshape
from advshape.trials.record import read_record


def chosen_objects(victim, folder, count):
    for files in sorted(folder.glob("*/test")):
        right = (path for path in sorted(files.iterdir()) if advshape.classify(victim, path).label == files.parent.name)
        yield files.parent.name, list(islice(right, count))


def print_means(records):
    for condition in records[0]["success"]:
        verdicts = [record["verdicts"][condition] for record in records if condition in record["verdicts"]]
        rates = [verdict["success"] for verdict in verdicts if verdict["outcome"] in ("broken", "held")]
        if rates:
            error = np.std(rates) / len(rates) ** 0.5
            print(f"{condition:<40}{np.mean(rates):.1%} ± {error:.1%} on {len(rates)} objects")
    for name in records[0]["distortion"]:
        values = [record["distortion"][name] for record in records if name in record["distortion"]]
        print(f"{name:<40}mean {np.mean(values):.4f}, largest {max(values):.4f}")
    print(f"printable {sum(bool(record['printable']) for record in records)} of {len(records)}")
    print(f"mean steps {np.mean([record['steps'] for record in records]):.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path, help="a folder of CLASS/test/FILE, Z up")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="ssg-1024")
    parser.add_argument("--per-class", type=int, default=4)
    parser.add_argument("--tilt", type=float)
    for option in ("--method", "--target", "--heading"):
        parser.add_argument(option)
    args = parser.parse_args()
    victim, folders, seconds, attacked = advshape.load_victim(args.model), [], 0.0, 0
    for label, paths in chosen_objects(victim, args.objects, args.per_class):
        folders += [args.out / path.stem for path in paths]
        paths, start = [path for path in paths if not (args.out / path.stem).exists()], time.perf_counter()
        options = {"method": args.method, "target": args.target, "heading": args.heading, "tilt": args.tilt}
        for index, outcome in advshape.attack_each(victim, paths, label=label, up="z", conditions="uniform", **options):
            if isinstance(outcome, advshape.InputError):
                print("not evaluated:", outcome)
            else:
                outcome.save(args.out / paths[index].stem)
        seconds, attacked = seconds + time.perf_counter() - start, attacked + len(paths)
    print_means([read_record(folder) for folder in folders if folder.exists()])
    print(f"{seconds / max(attacked, 1):.1f} s per object over the {attacked} attacked in this run")


if __name__ == "__main__":
    main()
