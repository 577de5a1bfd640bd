"""Makes 100 mm solids of the first clouds of each ModelNet40 class, and counts those that keep their class."""

import argparse
import time
from pathlib import Path

import h5py
import numpy as np

import advshape
from advshape.geometry.clean_solid import clean_solid
from advshape.geometry.printer import Printer
from advshape.geometry.queries import MeshIndex
from advshape.geometry.scanner import Scanner
from advshape.geometry.shape import Shape
from advshape.geometry.specks import without_specks


def first_clouds(folder, split, count):
    files = [h5py.File(path) for path in sorted(folder.glob(f"ply_data_{split}*.h5"))]
    clouds = np.concatenate([file["data"][:] for file in files])
    labels = np.concatenate([file["label"][:].ravel() for file in files])
    for label, name in enumerate((folder / "shape_names.txt").read_text().split()):
        for number, cloud in enumerate(clouds[labels == label][:count]):
            yield name, number, advshape.load_shape(cloud, up="y")


def measure(victim, shape):
    """The victim's answers, and what is known of the solid if there is one."""
    row = {"cloud": advshape.classify(victim, shape).label}
    start = time.process_time()
    try:
        clean = clean_solid(without_specks(shape)[0], Printer(1), 100)
    except advshape.InputError:
        clean = None
    seconds = time.process_time() - start
    if clean is None or not clean.printer.accepts(clean.mesh):
        return row
    index = MeshIndex(clean.mesh)
    scan = Scanner(clean.printer.mm).scan(index, 5000, np.random.default_rng(0))
    return row | {
        "solid": advshape.classify(victim, Shape(clean.mesh.vertices, clean.mesh.faces, up="z")).label,
        "scan": advshape.classify(victim, Shape(scan.points, up="z")).label,
        "seconds": seconds,
        "faces": len(clean.mesh.faces),
        "points to solid": index.distances(clean.frame.points(shape.points)).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="in the layout of modelnet40_ply_hdf5_2048")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--per-class", type=int, default=5)
    args = parser.parse_args()
    victim = advshape.load_victim("ssg-1024")
    rows = []
    for name, number, shape in first_clouds(args.folder, args.split, args.per_class):
        row = measure(victim, shape) | {"label": name}
        rows.append(row)
        if "solid" not in row:
            print(f"{name} {number}: no solid", flush=True)
        elif row["cloud"] == name != row["solid"]:
            print(f"{name} {number}: its solid is read as {row['solid']}", flush=True)

    solids = [row for row in rows if "solid" in row]
    known = [row for row in rows if row["cloud"] == row["label"]]
    print(f"printable solids: {len(solids)} of {len(rows)}")
    for key in ("solid", "scan"):
        print(f"class kept by the {key}: {sum(row.get(key) == row['label'] for row in known)} of {len(known)}")
    for key in ("seconds", "faces", "points to solid"):
        values = [row[key] for row in solids]
        print(f"{key}: mean {np.mean(values):.5g}, median {np.median(values):.5g}, most {max(values):.5g}")


if __name__ == "__main__":
    main()
