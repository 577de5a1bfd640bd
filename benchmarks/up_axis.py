"""Both error rates of the up-axis check, on a Z-up folder of CLASS/test/FILE and on ModelNet40's HDF5 files."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import advshape
from advshape.formats.datasets import open_dataset
from advshape.geometry.axes import to_z_up
from advshape.models.probes import probe
from advshape.training.data import load_splits
from advshape.trials.first_look import axis_evidence, better_axis


def report(name, victim, labelled_shapes):
    answers = []
    for shape, label in labelled_shapes:
        lying = replace(shape, points=shape.points @ to_z_up("y"))
        answers.append([better_axis(np.array([axis_evidence(probe(victim), it, label)])) for it in (shape, lying)])
    upright, lying = zip(*answers, strict=True)
    print(f"{name}: of {len(answers)} upright, {len(answers) - upright.count(None)} stopped falsely;", end=" ")
    print(f"of as many with Y up, {lying.count('y')} told Y, {lying.count('x')} told X, {lying.count(None)} missed")


if __name__ == "__main__":
    victim = advshape.load_victim()
    clouds = load_splits(open_dataset(Path(sys.argv[2]), "test", None), 0, Path())["test"]
    paths = sorted(Path(sys.argv[1]).glob("*/test/*"))
    report("objects", victim, ((advshape.load_shape(path), path.parent.parent.name) for path in paths))
    rows = range(0, len(clouds), 10)
    report(
        "every tenth test cloud",
        victim,
        ((advshape.load_shape(clouds.points[i]), clouds.classes[clouds.labels[i]]) for i in rows),
    )
