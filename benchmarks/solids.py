"""Turns every shape in a folder of CLASS/test/FILE into a solid; measures its fit, and whether models know it."""

import sys
from pathlib import Path

import numpy as np

import advshape
from advshape.api.batches import run_each
from advshape.api.classify import cloud_probabilities
from advshape.api.subject import outer_soup, prepare
from advshape.catalogue import MODELS
from advshape.geometry.cloud import sample_surface
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner

VICTIMS = {name: advshape.load_victim(name) for name in MODELS}


def measure(path, report):
    shape, rng = advshape.load_shape(path), np.random.default_rng(0)
    bare, printed = (prepare(shape, 100, 1, printable, rng) for printable in (False, True))
    # A cloud's true surface is unknown; its own points show the fit from one side, and its skin from the other.
    given = MeshIndex(shape.frame.inverse().then(bare.frame).mesh(outer_soup(shape)))
    outward = given.distances(sample_surface(bare.clean.mesh, 4000, rng).points).mean()
    seen = Scanner(mm=1e-6).scan(given, 4000, rng).points if shape.mesh else given.mesh.vertices
    row = {
        "valid": bare.printer.check(bare.clean.mesh).is_solid,
        "printable": not printed.printer.check(printed.clean.mesh).faults,
        "solid to input": outward,
        "seen input to solid": bare.clean.index.distances(seen).mean(),
    }
    scan = Scanner(printed.printer.mm).scan(printed.clean.index, 10_000, rng)
    for name, victim in VICTIMS.items():
        label = path.parent.parent.name
        row[f"{name}, as given"] = advshape.classify(victim, shape).label == label
        for kind, cloud in (("solid", printed.clean.cloud), ("scan", scan)):
            row[f"{name}, {kind}"] = victim.classes[cloud_probabilities(victim, cloud, rng).argmax()] == label
    return row


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).glob("*/test/*"))
    rows = {paths[index].stem: row for index, row in run_each(measure, paths, True, "measuring", True)}
    for key in next(iter(rows.values())):
        values = {name: row[key] for name, row in rows.items()}
        if "input" in key:
            worst, over = max(values, key=values.get), sum(value > 0.01 for value in values.values())
            mean = np.mean(list(values.values()))
            print(f"{key:<22}mean {mean:.4f}, worst {values[worst]:.4f} ({worst}), {over} over 0.01")
        else:
            print(f"{key:<22}{sum(values.values())} of {len(rows)}")
