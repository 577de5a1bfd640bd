"""Turns files at CLASS/test/FILE into solids; measures their fit, and whether the bundled models know them."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from advshape.api.batches import run_each

import advshape
from advshape.catalogue import MODELS
from advshape.geometry.clean_solid import clean_solid
from advshape.geometry.cloud import CLOUD_SIZE, sample_surface
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner

VICTIMS = {name: advshape.load_victim(name) for name in MODELS}


def measure(path, printable):
    shape, rng = advshape.load_shape(path), np.random.default_rng(0)
    frame, solid, printer = clean_solid(shape, Printer(1, printable), 100)
    index, cloud, scanner = MeshIndex(solid), sample_surface(solid, CLOUD_SIZE, rng), Scanner(printer.mm)
    row = {"valid": printer.accepts(solid)}
    if shape.mesh:
        given = MeshIndex(frame.mesh(shape.mesh))
        row["solid to input"] = given.distances(cloud.points).mean()
        row["seen input to solid"] = index.distances(scanner.scan(given, 2000, rng).points).mean()
    else:
        row["input points to solid"] = index.distances(frame.points(shape.points)).mean()
    scan = scanner.scan(index, 5000, rng)
    for name, victim in VICTIMS.items():
        label = path.parent.parent.name
        for kind, shown in (("solid", cloud), ("scan", scan)):
            row[f"{name}, {kind}"] = advshape.classify(victim, shown.points).label == label
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="+", type=Path)
    parser.add_argument("--no-print", dest="printable", action="store_false")
    args, columns = parser.parse_args(), defaultdict(dict)
    for index, row in run_each(lambda path, _: measure(path, args.printable), args.shapes, True, "measuring", True):
        for key, value in row.items():
            columns[key][args.shapes[index].stem] = value
    for key, values in columns.items():
        if "input" in key:
            over = {name: round(float(value), 4) for name, value in values.items() if value > 0.01}
            print(f"{key:<22}mean {np.mean(list(values.values())):.4f} on {len(values)}; over 0.01: {over}")
        else:
            print(f"{key:<22}{sum(values.values())} of {len(values)}")


if __name__ == "__main__":
    main()
