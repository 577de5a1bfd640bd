"""The surface attack's tuned constants. `benchmarks/ablation.py` shows what each mechanism is worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # The objective.
    pull: float = 2000.0
    """The summed length of one cloud's gradient, after scaling. It frees all weights from the scale of the logits."""
    sliding_cost: float = 0.05
    """Sliding along the surface changes it little."""
    softness: float = 0.002
    """Below this distance the cost is quadratic, so that untouched parts stay still."""
    steps_per_measurement: int = 20
    """Areas, visibility and thin spots change slowly."""
    unsliding: float = 0.5
    """Once the budget runs short, this share of the gradient's sliding part is dropped: resampling undoes it."""

    # The balance between distance and success.
    first_weight: float = 100.0
    least_weight: float = 3.0
    easing: float = 0.015
    """The most that the weight's logarithm changes in a step, before the goal is first held."""
    tracking: float = 0.05
    """The same, after."""
    spare_safety: float = 0.2
    """Standard deviations of the margin beyond those that the reliability needs. Each failed check adds as many."""
    least_share: float = 0.05
    """A cloud that is safer than this gets no backward pass."""

    # The steps.
    rate_half_life: float = 200
    """In steps since the goal was first held."""
    least_rate_share: float = 0.2
    averaging: float = 0.03
    """The newest step's share in the running mean, which is free of the steps' noise."""
    shared_power: float = 1.0
    """Plain Adam would move points that the model barely notices as fast as those that matter."""
    sizes: tuple[float, ...] = (0.93, 0.965, 1.0, 1.035, 1.07)
    """The multiples of a settled deformation that are tried, smallest first."""

    # When to stop. A round is so many steps, and a shortfall is in standard deviations of the margin.
    round_steps: int = 50
    nearly_safe: float = 0.6
    """Below this shortfall, distance is what is being improved."""
    hopeless: float = 5.0
    """Nearer than this, a slow approach gets all the steps, since the last ones often decide it."""
    least_gain: float = 0.013
    """Of the distance's logarithm, in a round."""
    least_approach: float = 0.05
    """Of the shortfall, in a round."""
    distance_per_shortfall: float = 0.13
    """The share by which the distance typically grows for each standard deviation of safety."""
    distance_per_round_of_patience: float = 0.004
    """A large deformation has more to gain, so a lull must last longer to end its search."""

    # The guards, which keep the solid printable.
    least_guard_weight: float = 8.0
    """They must hold also when distance is given almost no weight."""
    wall_weight: float = 0.5
    wall_share: float = 0.85
    """Walls may get a little too thin, since finishing mends that more cheaply than the search avoids it."""
    most_squeeze: float = 0.3
    """The share of its depth that the material under any face must keep."""
    base_weight: float = 0.1
    base_spare: float = 1.4
    growth_weight: float = 1.0
    untangling_rounds: int = 12
