"""Trains the autoencoder that `advpc` uses, on ModelNet40's training split, in a few minutes on one core."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from advshape.attacks.points.losses import squared_to_nearest
from advshape.formats.datasets import open_dataset
from advshape.kernels.backend import Backend
from advshape.models.model_file import halved, save_model
from advshape.models.zoo.autoencoder import POINTS, WEIGHTS, Autoencoder, Pose
from advshape.training.data import load_splits
from advshape.training.muon import Muon

BATCH = 32
ENCODED_POINTS = 512
MUON_RATE, ADAM_RATE = 0.01, 0.001


def posed(points):
    return torch.cat([Pose.of(part).applied(part) for part in torch.from_numpy(points).split(64)])


def chamfer(made, clouds):
    """On plain distances. Squared ones give blurred shapes, which classifiers misread."""
    return sum((squared_to_nearest(*pair) + 1e-6).sqrt().mean() for pair in ((made, clouds), (clouds, made))) / 2


def train(clouds, epochs, rng):
    network = Autoencoder()
    batches = len(clouds) // BATCH
    hidden = [weight for weight in network.parameters() if weight.ndim == 2 and min(weight.shape) >= 64][:-1]
    others = [weight for weight in network.parameters() if not any(weight is each for each in hidden)]
    optimisers = Muon(hidden, MUON_RATE, weight_decay=0.01), torch.optim.Adam(others, ADAM_RATE, fused=True)
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0, epochs * batches) for each in optimisers]
    for epoch in range(epochs):
        total = 0.0
        for rows in rng.permutation(len(clouds))[: batches * BATCH].reshape(batches, BATCH):
            batch = clouds[rows].index_select(1, torch.from_numpy(rng.permutation(clouds.shape[1])[:POINTS]))
            loss = chamfer(network(batch[:, :ENCODED_POINTS], Backend.FAST), batch)
            network.zero_grad()
            loss.backward()
            for each in (*optimisers, *schedules):
                each.step()
            total += loss.item()
        print(f"epoch {epoch + 1}: {total / batches:.4f} after {time.process_time():.0f} CPU seconds", flush=True)
    return network


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="modelnet40_ply_hdf5_2048")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--epochs", type=int, default=28)
    args = parser.parse_args()
    torch.manual_seed(0)
    splits = load_splits(open_dataset(args.dataset, "all", None), POINTS, args.out.parent)
    network = train(posed(splits["train"].points), args.epochs, np.random.default_rng(0))
    with torch.no_grad():
        test = posed(splits["test"].points[:, :POINTS])
        distance = chamfer(network(test), test).item()
    card = {
        "data": "ModelNet40 (Wu et al., 2015), training split; its shapes are offered for research only",
        "epochs": args.epochs,
        "test_chamfer_distance": round(distance, 4),
    }
    save_model(args.out, halved(network.state_dict()), card)
    print(card)


if __name__ == "__main__":
    main()
