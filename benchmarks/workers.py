"""How much faster `evaluate` is with two single-threaded workers than with one, start-up and report included."""

import argparse
import subprocess
import sys
import time
from tempfile import TemporaryDirectory


def seconds(options, workers):
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "advshape", "evaluate", *options, "--workers", str(workers), "--out", out]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, usage="%(prog)s DATASET [options of evaluate]")
    options = [*parser.parse_known_args()[1], "--device", "cpu"]
    two, one = seconds(options, 2), seconds(options, 1)
    print(f"One worker: {one:.0f} s. Two: {two:.0f} s, {one / two:.2f} times as fast.")


if __name__ == "__main__":
    main()
