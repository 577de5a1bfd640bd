"""Verdicts, from the exported geometry, fresh random draws and the float32 model."""

from collections.abc import Callable, Mapping

import numpy as np
import torch

from advshape.core.goal import Goal
from advshape.core.model import Inputs, Model, Output
from advshape.errors import InputError
from advshape.judge.verdict import NOT_EVALUATED, Answers, Verdict, decide
from advshape.sensing.conditions import DRAWS, Condition, Specimen
from advshape.sensing.measurement import Measurement


@torch.no_grad()
def ask(model: Model, measurement: Measurement, draws: int, rng: np.random.Generator) -> Answers:
    if measurement.is_exact and not model.about.is_random:
        draws = 1
    output: Output = model(measurement.draw(draws, rng).clouds(), rng)
    if output.logits.isnan().any():
        raise InputError("the model returned NaN.")
    return Answers(output.logits.cpu().numpy(), output.alarms_or_silence.cpu().numpy())


class Judge:
    """A condition's measurements are the same for every defence and model, so that their rates can be compared."""

    def __init__(
        self,
        goal: Goal,
        control: Specimen,
        adversarial: Specimen,
        conditions: Mapping[str, Condition],
        rng_for: Callable[[str], np.random.Generator],
    ) -> None:
        self._goal = goal
        self._specimens = {"clean": control, "adversarial": adversarial}
        self._conditions = conditions
        self._rng_for = rng_for
        self._measurements: dict[tuple[str, str, Inputs], Measurement] = {}

    def verdict(self, model: Model, condition: str, draws: int | None = DRAWS) -> Verdict:
        """With None, half of the usual draws are enough if they all show the model wrong. To hold takes all."""
        if self._conditions[condition].needs_solid and not all(each.mesh for each in self._specimens.values()):
            return NOT_EVALUATED
        classes = model.about.classes
        first = [self.answers(model, condition, which, draws or DRAWS // 2) for which in self._specimens]
        verdict = decide(classes, self._goal, *first)
        is_clear = verdict.clean_accuracy == 0 or (verdict.clean_accuracy, verdict.success) == (1, 1)
        if draws or is_clear or verdict.draws == 1:
            return verdict
        more = [self.answers(model, condition, which, DRAWS // 2, "more") for which in self._specimens]
        return decide(classes, self._goal, *map(Answers.joined, first, more))

    def answers(self, model: Model, condition: str, which: str, draws: int = DRAWS, stream: str = "judge") -> Answers:
        """`which` is "clean" or "adversarial"."""
        measurement = self.measurement(condition, which, model.about.inputs)
        return ask(model, measurement, draws, self._rng_for(f"{stream} {condition}"))

    def measurement(self, condition: str, which: str, inputs: Inputs) -> Measurement:
        key = condition, which, inputs
        if key not in self._measurements:
            rng = self._rng_for(f"measure {condition}")
            self._measurements[key] = self._conditions[condition].measure(self._specimens[which], inputs, rng)
        return self._measurements[key]
