"""The default attack from files to reports, with start-up, for this checkout and for any other versions' sources."""

import argparse
import os
import subprocess
import sys
import time
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory


def seconds(source, *arguments):
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "advshape", "attack", *map(str, arguments), "--up", "z", "--out", folder]
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(source)}, check=True, capture_output=True)
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path, help="a folder of CLASS/test/FILE, Z up; the classes take turns")
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--model", default="ssg-1024")
    parser.add_argument("--against", type=Path, nargs="*", default=[], metavar="SRC")
    args = parser.parse_args()
    classes = [sorted(folder.iterdir()) for folder in sorted(args.objects.glob("*/test"))]
    files = list(islice(chain.from_iterable(zip(*classes, strict=False)), args.count))
    times = []
    for source in (Path(__file__).parent.parent / "src", *args.against):
        seconds(source, files[0], "bottle", "--model", args.model, "--steps", 1)  # Compiles the kernels.
        times.append(seconds(source, *files, "--model", args.model))
        print(f"{source}: {times[-1]:.1f} s for {len(files)} objects; ours takes {times[0] / times[-1]:.2f} of that")


if __name__ == "__main__":
    main()
