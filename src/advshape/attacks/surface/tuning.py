"""The surface attack's tuned constants. `benchmarks/ablation.py` shows what each mechanism is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Gait(NamedTuple):
    rate: float = 1.0
    blur: float = 0.01
    raw_share: float = 0.0
    shared_power: float = 0.3
    unsliding: float = 0.0

    def toward(self, other: "Gait", share: float) -> "Gait":
        return Gait(*(float(mine + share * (theirs - mine)) for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Tuning:
    overreach: float = 2.1
    pull: float = 2000.0
    sliding_cost: float = 0.05
    softness: float = 0.001
    turn_cost: float = 0.0
    bending_cost: float = 0.0
    patches: int = 512
    gait: Gait = Gait()
    hard_gait: Gait = Gait(rate=1.6, blur=0.03, shared_power=0.03, unsliding=0.5)
    hardening_steps: tuple[int, int] = (40, 140)
    steps_per_rehearsal: int = 240
    symmetric_distance: float = 0.0
    first_weight: float = 100.0
    least_weight: float = 3.0
    pace: float = 0.05
    margin_memory: float = 0.25
    variance_memory: float = 0.06
    spare_safety: float = 0.3
    least_share: float = 0.05
    round_steps: int = 20
    momentum: float = 0.75
    least_rate_share: float = 0.1
    averaging: float = 0.04
    nearly_safe: float = 0.6
    refining_steps: int = 100
    refining_share: float = 1.0
    lull_rounds: int = 5
    hopeless: float = 5.0
    least_approach: float = 0.1
    sizes: int = 3
    checking_rounds: int = 4
    size_per_shortfall: float = 0.08
    least_guard_weight: float = 8.0
    wall_weight: float = 0.5
    wall_share: float = 0.85
    most_squeeze: float = 0.3
    base_weight: float = 0.1
    growth_weight: float = 1.0
    untangling_rounds: int = 12


TUNINGS = {
    "distance": Tuning(gait=Gait(unsliding=0.6, shared_power=1.0), first_weight=70, refining_steps=200, refining_share=0.7),
    "roughness": Tuning(turn_cost=0.3, bending_cost=0.012, gait=Gait(blur=0.15, raw_share=0.02, rate=1.3), symmetric_distance=0.35, first_weight=15, least_weight=1.0, refining_steps=60, refining_share=0.5, softness=0.004),
}
