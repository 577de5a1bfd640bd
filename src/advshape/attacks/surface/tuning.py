"""The surface attack's tuned constants. `benchmarks/ablation.py` shows what each mechanism is worth."""

from dataclasses import astuple, dataclass
from typing import Self


@dataclass(frozen=True)
class StepShape:
    """How a gradient becomes a step."""

    rate: float = 1.0
    """A multiple of the attack's own."""
    blur: float = 0.01
    """In radii. A blurred gradient is less noisy, and leaves no ripples."""
    raw_share: float = 0.0
    """Of the gradient as it was, which is added."""
    shared_power: float = 0.3
    """Plain Adam, at 0, moves parts that the model barely notices as fast as those that matter."""
    unsliding: float = 0.0
    """This share of the gradient along the surface is dropped, since a fresh scan undoes most sliding."""

    def toward(self, other: Self, share: float) -> Self:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return type(self)(*(mine + share * (theirs - mine) for mine, theirs in pairs))


@dataclass(frozen=True)
class Tuning:
    # The cost, in radii of mean distance.
    sliding_cost: float = 0.05
    """Sliding along the surface changes it little."""
    softness: float = 0.001
    """Below this distance the cost is quadratic, so that untouched parts stay still."""
    turn_cost: float = 0.0
    """Of the normals' mean squared change."""
    bending_cost: float = 0.0
    """Of the added curvature."""
    patches: int = 512
    """On which those two, and the growth in area, are measured in a step."""
    symmetric_distance: float = 0.0
    """Mirror planes are given up when the distance passes this share of the budget."""
    overreach: float = 2.1
    """How much longer than the budget a control point may be."""

    # The balance between cost and success. A shortfall is in standard deviations of the margin.
    pull: float = 2000.0
    """The summed length of one cloud's gradient, after scaling. It frees all weights from the scale of the logits."""
    first_weight: float = 70.0
    least_weight: float = 3.0
    least_distance_weight: float = 3.0
    """Below this weight, only the costs of turning and bending go on falling. Success comes before looks."""
    pace: float = 0.05
    """The most that the weight's logarithm changes in a step."""
    margin_memory: float = 0.25
    """The newest step's share in the running mean."""
    variance_memory: float = 0.06
    spare_safety: float = 0.35
    """Standard deviations beyond those that the reliability needs. Each failed check adds as many."""
    least_share: float = 0.05
    """A cloud that is safer than this gets no backward pass."""

    # The steps.
    round_steps: int = 20
    """On one measurement. Areas, visibility and thin spots change slowly."""
    shape: StepShape = StepShape(unsliding=0.6, shared_power=1.0)
    hard_shape: StepShape = StepShape(rate=1.6, blur=0.03, shared_power=0.03, unsliding=0.5)
    """For a goal that needs all of the budget: finer steps, over the whole surface."""
    hard_steps: tuple[int, int] = (40, 140)
    """Between these, a search that has not yet met its goal goes from the one shape to the other."""
    momentum: float = 0.75
    least_rate_share: float = 0.1
    averaging: float = 0.04
    """The newest step's share in the running mean of the field."""

    # When to stop.
    most_steps: int = 1000
    patience: int = 1
    """Multiplies the refining steps, and the rounds of a lull. Twice as many take about 7% off the distance."""
    nearly_safe: float = 0.6
    """Below this shortfall the goal counts as met, and refining begins."""
    refining_steps: int = 220
    dear_distance: float = 0.2
    """A change past this share of the budget has more to gain, and gets more of those steps in proportion."""
    refining_share: float = 0.5
    """Of the steps that it took to meet the goal, which are added."""
    hopeless: float = 5.0
    """Nearer than this, a slow approach gets all the steps, since the last ones often decide it."""
    lull_rounds: int = 5
    least_approach: float = 0.1
    """Of the shortfall, in so many rounds."""

    # The final size.
    sizes: int = 3
    """The most that are finished and tried."""
    size_per_shortfall: float = 0.08
    """The share by which a deformation typically grows for each standard deviation of safety."""
    steps_per_untangling: int = 40
    """A hard search folds the surface. Unfolded only at its end, it would have no steps to make up for that."""
    steps_per_rehearsal: int = 240
    """A long search is finished now and then, while there are steps left to mend what can't be printed."""

    # The guards, which keep the solid printable.
    least_guard_weight: float = 8.0
    """They must hold also when the cost is given almost no weight."""
    wall_weight: float = 0.5
    wall_share: float = 0.85
    """Walls may get a little too thin, since finishing mends that more cheaply than the search avoids it."""
    most_squeeze: float = 0.3
    """The share of its depth that the material under any face must keep."""
    base_weight: float = 0.1
    growth_weight: float = 1.0


TUNINGS = {
    "distance": Tuning(most_steps=2000, patience=4),
    "roughness": Tuning(
        softness=0.004,
        turn_cost=0.3,
        bending_cost=0.015,
        symmetric_distance=0.45,
        first_weight=18.0,
        least_weight=0.03,
        shape=StepShape(rate=1.3, blur=0.13, raw_share=0.03, unsliding=0.3),
        hard_steps=(80, 180),
        refining_steps=60,
    ),
}
FOR_TRANSFER = Tuning(softness=0.002, overreach=1.2, first_weight=20.0, shape=StepShape(), momentum=0.9, pace=0.08)
