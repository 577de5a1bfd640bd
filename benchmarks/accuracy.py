"""Single-pass accuracy of the bundled models on the test split of ModelNet40's HDF5 files."""

import sys
from pathlib import Path

import advshape
from advshape.catalogue import MODELS
from advshape.formats.hdf5 import load_split
from advshape.training.scoring import score

if __name__ == "__main__":
    clouds = load_split(Path(sys.argv[1]), "test")
    for name in MODELS:
        found = score(advshape.load_victim(name), clouds)
        print(f"{name:<10}{found['rate']:.2%} ({found['correct']} of {found['clouds']})")
