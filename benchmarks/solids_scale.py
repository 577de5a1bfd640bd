"""CPU time and peak memory of making a solid from a large scan or mesh. Each case runs in a process of its own."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import advshape
from advshape.geometry.clean_solid import clean_solid
from advshape.geometry.cloud import sample_surface
from advshape.geometry.printer import Printer
from advshape.geometry.remeshing import refined
from advshape.geometry.shape import Shape
from advshape.geometry.specks import without_specks

CASES = [("points", 1_000_000), ("points", 10_000_000), ("faces", 200_000), ("faces", 2_000_000)]
NOISE = 0.001


def write_chair(kind, count, path):
    solid = clean_solid(advshape.load_shape("chair"), Printer(1), 100).mesh
    if kind == "points":
        rng = np.random.default_rng(0)
        np.savez(path, points=sample_surface(solid, count, rng).points + rng.normal(0, NOISE, (count, 3)))
        return
    edge = np.sqrt(2 * solid.area / count)
    for _ in range(4):
        mesh = refined(solid, edge)
        edge *= np.sqrt(len(mesh.faces) / count)
    np.savez(path, points=mesh.vertices, faces=mesh.faces)


def peak_mb():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak / 1e3


def measure(kind, path):
    bottle = advshape.load_shape("bottle")
    clean_solid(Shape(bottle.sample(2048, np.random.default_rng(0)).points), Printer(1), 100)  # Loads the kernels.
    shape = Shape(**np.load(path))
    before, start = peak_mb(), time.process_time()
    without_specks(shape)
    middle = time.process_time()
    clean_solid(shape, Printer(1), 100)
    print(
        f"{len(getattr(shape, kind)):>10,} {kind:<7} specks {1000 * (middle - start):4.0f} ms, "
        f"solid {time.process_time() - middle:5.1f} s, peak {peak_mb():5.0f} MB ({before:.0f} MB before)"
    )


def run_apart(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chair.npz"
        for kind, count in CASES:
            run_apart(write_chair, kind, count, path)
            run_apart(measure, kind, path)


if __name__ == "__main__":
    main()
