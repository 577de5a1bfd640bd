"""How well `transfer`'s solids fool models outside its ensemble, beside smooth noise of the same mean distance.

Each solid is sampled afresh at four headings. A draw counts if the victim reads the clean solid rightly in it.
Solids that are already in --out are kept.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import advshape
from advshape.attacks.estimated import random_waves
from advshape.geometry.axes import turned
from advshape.geometry.cloud import sample_surface
from advshape.geometry.queries import MeshIndex
from advshape.judge.distortion import surface_distortion
from advshape.models.probes import probe
from advshape.trials.record import read_record


def with_noise(clean, distance, rng):
    shifts = random_waves(torch.from_numpy(clean.vertices[None] / clean.radius), rng)[0].numpy()
    size = distance
    for _ in range(2):
        noisy = clean.with_vertices(clean.vertices + size * clean.radius * shifts)
        reached = surface_distortion(MeshIndex(clean), MeshIndex(noisy), rng).mean_surface_distance / clean.radius
        size *= distance / reached
    return clean.with_vertices(clean.vertices + size * clean.radius * shifts)


def is_right(victim, mesh, label, draws):
    rng = np.random.default_rng(0)
    clouds = np.stack([sample_surface(mesh, victim.points, rng).channels for _ in range(draws)])
    return victim.scores(turned(clouds, np.arange(draws) * np.pi / 2)).argmax(1) == victim.class_index(label)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path, help="a folder with one for each class, Z up")
    parser.add_argument("--victim", nargs="+", action="append", required=True, metavar="MODEL [WEIGHTS]")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--per-class", type=int, default=4)
    parser.add_argument("--draws", type=int, default=16)
    args = parser.parse_args()
    rng, solids = np.random.default_rng(0), []
    for folder in sorted(args.objects.iterdir()):
        for path in sorted(folder.rglob("*.*"))[: args.per_class]:
            if not (out := args.out / path.stem).exists():
                advshape.attack(
                    "pointnet", path, method="transfer", label=folder.name, up="z", conditions="uniform"
                ).save(out)
            clean, made = (advshape.load_shape(out / f"{name}.stl").mesh for name in ("clean", "adversarial"))
            distance = read_record(out)["distortion"]["mean_surface_distance"]
            solids.append((folder.name, clean, made, with_noise(clean, distance, rng), distance))
    distances = [solid[-1] for solid in solids]
    print(f"{len(solids)} solids; mean distance {np.mean(distances):.4f}, at most {max(distances):.4f}")
    print("| Victim | Objects | `transfer` | Noise |\n|---|---|---|---|")
    for model, *weights in args.victim:
        victim, rates = probe(advshape.load_victim(model, weights=next(iter(weights), None)), False).victim, []
        for label, clean, made, noisy, _ in solids:
            if (fair := is_right(victim, clean, label, args.draws)).mean() >= 0.25:
                rates.append([1 - is_right(victim, mesh, label, args.draws)[fair].mean() for mesh in (made, noisy)])
        fooled, by_noise = np.mean(rates, 0)
        print(f"| {Path(model.partition(':')[0]).stem} | {len(rates)} | {fooled:.0%} | {by_noise:.0%} |", flush=True)


if __name__ == "__main__":
    main()
