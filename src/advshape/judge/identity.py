"""Which of a result's two prints a scan shows."""

from typing import Literal

import numpy as np

from advshape.geometry.mesh import Floats

Print = Literal["adversarial", "clean", "either"]
_FINEST = 0.002
"""In radii: printers and scanners bend a shape by about so much, so a smaller difference shows nothing."""
_FEWEST_VOTES, _SMALLEST_SHARE, _MAJORITY = 10, 0.001, 0.8


def which_print(to_adversarial: Floats, to_clean: Floats, radius: float) -> Print:
    """From each point's distance to either solid. An attack may change one spot, so means would not tell."""
    nearer = np.minimum(to_adversarial, to_clean)
    margin = max(2 * float(np.median(nearer)), _FINEST * radius)
    lead = to_clean - to_adversarial
    # A point votes if it lies on one solid, and beyond the scan's noise from the other.
    votes = lead[np.abs(lead) > np.maximum(margin, nearer)]
    if len(votes) < max(_FEWEST_VOTES, _SMALLEST_SHARE * len(lead)):
        return "either"
    share = votes[votes > 0].sum() / np.abs(votes).sum()
    if share > _MAJORITY:
        return "adversarial"
    return "clean" if share < 1 - _MAJORITY else "either"
