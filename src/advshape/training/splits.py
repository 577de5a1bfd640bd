"""Holding out part of the training data."""

import numpy as np

from advshape.formats.labelled import LabelledClouds


def hold_out(clouds: LabelledClouds, share: float, seed: int) -> tuple[LabelledClouds, LabelledClouds]:
    """The clouds to train on, and a random `share` that is held out. Every class keeps at least one."""
    order = np.random.default_rng(seed).permutation(len(clouds))
    last_of_class = len(order) - 1 - np.unique(clouds.labels[order[::-1]], return_index=True)[1]
    held = np.setdiff1d(np.arange(len(order)), last_of_class)[: int(share * len(order))]
    return clouds[np.delete(order, held)], clouds[order[held]]
