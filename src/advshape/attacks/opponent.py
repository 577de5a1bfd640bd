"""What an adaptive attack is up against: one or more models, each behind each defence that the attack knows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.attacks.caution import Caution
from advshape.core.goal import Goal
from advshape.defenses.pipeline import UNDEFENDED, Defense, Purified
from advshape.geometry.mesh import Floats
from advshape.kernels.backend import Backend
from advshape.models.victim import Victim

_DRAWS_IF_RANDOM = 4
_ALARM_ROOM, _ALARM_WEIGHT = 0.3, 5.0


class Opponent:
    """Stands in for the victim. Its logits are those of the model and defence that are furthest from being fooled.

    An attack on the `exact` cloud meets each defence whole. One on fresh draws averages over its steps anyway, so it
    meets one draw of the defence at each, and takes its subsets from what `sieve` leaves.
    """

    def __init__(
        self,
        victims: Sequence[Victim],
        defenses: Sequence[Sequence[Defense]],
        goal: Goal,
        exact: bool,
        rng: np.random.Generator,
    ) -> None:
        """`defenses` has a list for each victim, calibrated for it."""
        self._pairs = [
            (victim, defense)
            for victim, known in zip(victims, defenses, strict=True)
            for defense in known or [UNDEFENDED]
            for _ in range(_DRAWS_IF_RANDOM if exact and defense.is_random and defense.having("purify") else 1)
        ]
        self._goal, self._exact, self._rng, self._calls, self._caution = goal, exact, rng, 0, Caution(_ALARM_ROOM)
        self.points, self.normals = max(v.points for v in victims), any(v.normals for v in victims)
        self.device, self.is_random = victims[0].device, any(v.is_random or d.is_random for v, d in self._pairs)
        self.sieves = [] if exact or not any(d.purifiers(False) for d in defenses[0]) else list(defenses[0])
        self._next_sieve, self._purified = cycle(self.sieves), dict[tuple[str, int], tuple[int, Purified]]()
        self.refresh = max([10, *(defense.refresh for defense in self.sieves)])

    def sieve(self, points: Floats) -> Purified:
        """A whole cloud as the next of the defences leaves it. It may be used for `refresh` steps."""
        return next(self._next_sieve).purified(points, self._rng)

    def logits(self, clouds: Tensor, backend: Backend = Backend.EXACT) -> Tensor:
        self._calls += 1
        options = torch.stack([self._defended(*pair, clouds, backend).to(self.device) for pair in self._pairs])
        hardest = self._goal.margin(options.detach().flatten(0, 1)).view(options.shape[:2]).argmax(0)
        logits = options[hardest, torch.arange(len(clouds))]
        return self._lifted(logits, self._caution.lead + self._doubt(logits)) if self._caution.lead else logits

    def _defended(self, victim: Victim, defense: Defense, clouds: Tensor, backend: Backend) -> Tensor:
        classify = partial(victim.logits, backend=backend)
        clouds = clouds if victim.points == self.points else clouds[:, : victim.points]
        if not self._exact:
            for part in defense.having("sampled"):
                clouds = part.sampled(clouds, self._rng)
            defense = replace(defense, parts=tuple(part for part in defense.parts if not hasattr(part, "sampled")))
        elif defense.purifiers(False):
            clouds = self._straight_through(defense, clouds[0])[None]
        logits = defense.logits(clouds, classify, self._rng)
        is_due = self._exact or (torch.is_grad_enabled() and self._calls >= self._caution.quiet_until)
        if defense.thresholds and is_due:
            alarm = defense.alarms(clouds[:1], classify, self._rng).to(logits.device)
            if not self._exact:
                lead = -self._goal.margin(logits[:1]) - self._doubt(logits[:1])
                self._caution.observe(self._calls, alarm.item(), lead.item())
            return torch.cat([self._alarmed(logits[:1], alarm), logits[1:]])
        return logits

    def _alarmed(self, logits: Tensor, alarm: Tensor) -> Tensor:
        """With the margin raised as the alarm nears, and past zero once it rings, however wrong the model is."""
        lead = (-self._goal.margin(logits.detach())).relu()
        return self._lifted(logits, _ALARM_WEIGHT * (alarm + _ALARM_ROOM).relu() + (alarm > 0) * lead)

    def _doubt(self, logits: Tensor) -> Tensor:
        """[batch, 1]: how far the runner-up is above the label. A tie between two wrong classes is as suspicious."""
        if self._goal.target is not None:
            return logits.new_zeros(len(logits), 1)
        return (logits.topk(2).values[:, 1:] - logits[:, self._goal.label, None]).relu()

    def _lifted(self, logits: Tensor, lift: Tensor) -> Tensor:
        return logits + self._goal.sign * lift * F.one_hot(torch.tensor(self._goal.own), logits.shape[1]).to(logits)

    def _straight_through(self, defense: Defense, cloud: Tensor) -> Tensor:
        key = defense.name, len(cloud)
        if key not in self._purified or self._calls >= self._purified[key][0] or defense.refresh == 1:
            kept = defense.purified(cloud.detach().cpu().numpy()[:, :3], self._rng)
            self._purified[key] = self._calls + defense.refresh, kept
        return self._purified[key][1].of_tensor(cloud)
