"""What an attack on fresh draws learns of a detector, which costs too many passes to ask about every draw."""

import torch
from torch import Tensor

from advshape.core.goal import Goal
from advshape.core.model import Output

_RAISE, _MOST_LEAD = 1.0, 15.0


class DetectorLead:
    """Asks every draw to fool the model by a `lead`, which grows while the detector keeps catching draws that have it.

    The smallest change that works lies close to the decision boundary, and that is just what many detectors notice.
    """

    def __init__(self, goal: Goal) -> None:
        self.lead = 0.0
        self._goal = goal
        self._was_caught = False

    def missing(self, output: Output) -> Tensor | float:
        """What to add to the goal's margins. It learns from the first draw, if the detector was asked about that."""
        if output.alarms is None:
            return 0.0
        doubt = self._doubt(output.logits)
        if output.alarms[0].isfinite():
            lead = -(self._goal.margin(Output(output.logits)) + doubt)[0].item()
            is_caught = output.alarms[0].item() > 0 and lead > self.lead
            # At first it takes two in a row, since one may be a false alarm that no lead would prevent.
            if is_caught and (self._was_caught or self.lead):
                self.lead = min(lead, self.lead + _RAISE, _MOST_LEAD)
            self._was_caught = is_caught
        return self.lead + doubt if self.lead else 0.0

    def _doubt(self, logits: Tensor) -> Tensor:
        """[batch]: how far the runner-up is above the label. A tie between two wrong classes is as suspicious."""
        if self._goal.target is not None:
            return logits.new_zeros(logits.shape[-2])
        return torch.atleast_2d(logits.topk(2).values[..., 1] - logits[..., self._goal.label]).amax(0).relu()
