"""Each command and its Python call on a small and a ten times larger input, with start-up and first compilation."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh

import advshape
from advshape.catalogue import DEFENSES

OWN_MODULE = """
import advshape
def make():
    import torch
    layers = [torch.nn.Conv1d(3, 64, 1), torch.nn.ReLU(), torch.nn.Conv1d(64, 256, 1), torch.nn.AdaptiveMaxPool1d(1)]
    module = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(256, 40))
    return advshape.Victim(module.eval(), advshape.MODELNET40, channels_first=True, any_heading=True)
"""


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(line, **environment):
    arguments = [sys.executable, "-m", "advshape", *line.split()]
    return seconds(lambda: subprocess.run(arguments, env=os.environ | environment, check=True, capture_output=True))


def make_inputs(size):
    """A lumpy vase of 50,000 × `size` faces, a scan of it, and a data set of 16 × `size` clouds."""
    rings, rng = int(158 * size**0.5), np.random.default_rng(size)
    heights = np.linspace(0, 3, rings)
    profile = np.column_stack([np.append(0.7 + 0.25 * np.sin(3 * heights[1:-1]), 0), heights[1:]])
    trimesh.creation.revolve(np.vstack([[0, 0], profile]), sections=rings).export(f"{size}.stl")
    np.savetxt(f"{size}.xyz", advshape.scan(f"{size}.stl", points=50_000 * size).points)
    for number, name in enumerate(["chair", "sofa", "bottle", "monitor"] * 4 * size):
        Path(f"set{size}", name).mkdir(parents=True, exist_ok=True)
        points = advshape.load_shape(name).sample(2048, rng).points * rng.uniform(0.9, 1.1, 3)
        np.save(f"set{size}/{name}/{number}.npy", points)


def cases(size, victim):
    """A name, a command line and its Python call."""
    mesh, scan, data, shared = f"{size}.stl", f"{size}.xyz", f"set{size}", {"up": "z", "overwrite": True}
    yield "`classify`, a mesh", f"classify {mesh}", lambda: advshape.classify(victim, mesh)
    yield "`classify`, text points", f"classify {scan}", lambda: advshape.classify(victim, scan)
    yield "`scan`", f"scan {mesh} --out scan.ply --overwrite", lambda: advshape.scan(mesh)
    for method in ("pgd", "knn", "surface"):
        line = f"attack {mesh} --method {method} --steps 50 --overwrite"
        yield (
            f"`attack`, 50 steps of {method}",
            line,
            lambda m=method: advshape.attack(victim, mesh, method=m, steps=50),
        )
    printed = f"printed{size}.npy"
    np.save(printed, advshape.scan(f"out/{size}/adversarial.stl", points=50_000 * size).points)
    yield "`verify`", f"verify out/{size} {printed}", lambda: advshape.verify(f"out/{size}", printed)
    yield "`picture`", f"picture out/{size} --overwrite", lambda: advshape.picture(f"out/{size}")
    line = f"evaluate {data} --up z --methods none --corruptions all --model pointnet --per-class {size} --out c{size}"
    options = {"models": "pointnet", "methods": "none", "corruptions": "all", "per_class": size, **shared}
    yield "`evaluate`, corruptions", line, lambda o=options: advshape.evaluate(data, f"api-{size}", **o)
    for name in ("none", *(name for name in DEFENSES if name != "dup-net")):  # That one needs weights.
        line = f"evaluate {data} --up z --methods none --defenses {name} --model pointnet --out cli-{size}-{name}"
        options = {"models": "pointnet", "methods": "none", "defenses": name, **shared}
        yield f"`evaluate`, {name}", line, lambda o=options, n=name: advshape.evaluate(data, f"api-{size}-{n}", **o)
    line = f"train {data} --up z --epochs 2 --out model.safetensors --overwrite"
    yield "`train`, 2 epochs", line, lambda: advshape.train(data, "model.safetensors", epochs=2, **shared)


def start_up():
    Path("own.py").write_text(OWN_MODULE)
    first = "attack bottle --steps 1 --overwrite"
    command(first)
    yield "`import torch`", seconds(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True))
    for line in ("--help", "list", "classify chair", "attack bottle --steps 50 --model own:make --overwrite"):
        yield f"`{line.removesuffix(' --overwrite')}`", command(line)
    yield "First-run compilation", command(first, NUMBA_CACHE_DIR=str(Path("cache").resolve())) - command(first)


def main():
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        print("| Start-up | Seconds |\n|---|---|")
        for name, taken in start_up():
            print(f"| {name} | {taken:.2f} |", flush=True)
        for size in (1, 10):
            make_inputs(size)
        print("\n| Seconds | Command | Ten times larger | Python | Ten times larger |\n|---|---|---|---|---|")
        victim = advshape.load_victim()
        for small, large in zip(cases(1, victim), cases(10, victim), strict=True):
            times = [command(small[1]), command(large[1]), seconds(small[2]), seconds(large[2])]
            print(f"| {small[0]} | {' | '.join(f'{taken:.1f}' for taken in times)} |", flush=True)


if __name__ == "__main__":
    main()
