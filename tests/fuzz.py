"""Mutates small valid files for each of our own parsers: `python tests/fuzz.py SECONDS [SEED]`. It is not part of CI.

A file must load as a finite shape, or be refused with a cause, within a second.
"""

import random
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh

import advshape

TOKENS = [b"-1", b"0", b"nan", b"inf", b"1e999", b"99999999999999999999", b",", b";", b"\n", b"\r", b"\0", b"/", b"#"]
TOKENS += [b'"', b"\xff\xfe", b"list", b"element face 3\n", b"property float x\n", b"f 1 2\n", b"endsolid", b" ", b"."]


def seeds():
    mesh, points = trimesh.creation.icosphere(1), np.random.default_rng(0).normal(size=(40, 6)).round(3)
    rows = ["\n".join(separator.join(map(str, row)) for row in points) for separator in (" ", ",", ";")]
    found = {
        "off": [mesh.export(file_type="off")],
        "stl": [mesh.export(file_type=kind) for kind in ("stl", "stl_ascii")],
        "obj": [mesh.export(file_type="obj")],
        "ply": [mesh.export(file_type="ply", encoding=kind) for kind in ("ascii", "binary")],
        "pcd": ["FIELDS x y z a b c\nSIZE 4 4 4 4 4 4\nTYPE F F F F F F\nPOINTS 40\nDATA ascii\n" + rows[0]],
        "glb": [path.read_bytes() for path in sorted(Path(__file__).parent.glob("formats/data/*.glb"))],
        "csv": [rows[0], "x,y,z,nx,ny,nz\n" + rows[1], "title\n" + rows[2].replace(".", ",")],
    }
    return {kind: [file.encode() if isinstance(file, str) else file for file in files] for kind, files in found.items()}


def mutated(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(min(len(data), rng.choice([60, 300, len(data)])) + 1)
        end = start + rng.choice([0, 1, 2, 8, 60, len(data)])
        data = data[:start] + rng.choice([b"", rng.randbytes(2), rng.choice(TOKENS), 2 * data[start:end]]) + data[end:]
    return data


def fault(path):
    start = time.process_time()
    try:
        if not np.isfinite(advshape.load_shape(path).points).all():
            return "not finite"
    except advshape.InputError as error:
        cause = error.__cause__.__cause__
        if "it is damaged, or not" in str(error) and not isinstance(cause, ValueError):
            return f"unexplained {type(cause).__name__}"
    return "slow" if time.process_time() - start > 1 else None


if __name__ == "__main__":
    rng = random.Random(" ".join(sys.argv[2:]))
    with TemporaryDirectory() as folder:
        for kind, files in seeds().items():
            path, faults, end = Path(folder, f"case.{kind}"), Counter(), time.process_time() + float(sys.argv[1])
            while time.process_time() < end:
                path.write_bytes(data := mutated(rng.choice(files), rng))
                if (found := fault(path)) and found not in faults:
                    print(kind, found, data[:300])
                faults[found] += 1
            print(f"{kind}: {faults.total()} cases, {faults.total() - faults[None]} faults", flush=True)
