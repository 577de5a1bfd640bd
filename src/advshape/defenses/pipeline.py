"""A defence: parts that purify a cloud, vote on it or reject it, around any victim.

A part is any object with one of these methods:

    purify(points, rng) -> points               NumPy [n, 3] to [m, 3]; on the whole cloud, unless `after_subset`
    vote(clouds, classify) -> logits            PyTorch; `classify` maps [batch, points, channels] to logits
    suspicion(clouds, classify, rng) -> [batch] PyTorch; positive, and above `threshold` for a cloud to reject
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.errors import InputError
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Floats, Indices
from advshape.kernels.backend import Backend
from advshape.kernels.neighbours import nearest

Classify = Callable[[Tensor], Tensor]
FALSE_ALARMS = 0.05


class Purified(NamedTuple):
    """A purifier's output as the nearest input points plus offsets, so that gradients pass straight through it."""

    rows: Indices
    offsets: Floats

    def of(self, cloud: Cloud) -> Cloud:
        return Cloud(cloud.points[self.rows] + self.offsets, cloud.normals[self.rows])

    def of_tensor(self, cloud: Tensor) -> Tensor:
        """For one [points, channels] cloud."""
        offsets = F.pad(torch.from_numpy(self.offsets).to(cloud), (0, cloud.shape[1] - 3))
        return cloud[torch.from_numpy(self.rows)] + offsets


@dataclass(frozen=True)
class Defense:
    name: str
    parts: tuple[Any, ...]
    thresholds: tuple[float | None, ...] = ()
    """One for each detector; None until it is calibrated."""

    def having(self, method: str) -> list[Any]:
        return [part for part in self.parts if hasattr(part, method)]

    def purifiers(self, after_subset: bool) -> list[Any]:
        return [part for part in self.having("purify") if getattr(part, "after_subset", False) == after_subset]

    @property
    def is_random(self) -> bool:
        """A part that is given random numbers is taken to use them, unless it says otherwise."""
        return any(getattr(part, "is_random", True) for part in self.parts if not hasattr(part, "vote"))

    @property
    def refresh(self) -> int:
        """For how many steps an attack may reuse the purified whole cloud."""
        return max((getattr(part, "refresh", 1) for part in self.purifiers(False)), default=1)

    def purified(self, points: Floats, rng: np.random.Generator, after_subset: bool = False) -> Purified:
        if not (parts := self.purifiers(after_subset)):
            return Purified(np.arange(len(points)), np.zeros_like(points))
        kept = points
        for part in parts:
            kept = np.asarray(part.purify(np.array(kept, np.float64), rng), np.float64)
            if kept.ndim != 2 or kept.shape[1] != 3 or len(kept) < 32 or not np.isfinite(kept).all():
                found = f"an array of shape {list(kept.shape)}"
                raise InputError(f"defence '{self.name}' must return at least 32 finite [x, y, z] points, not {found}.")
        after, before = (torch.from_numpy(part[None].astype(np.float32)) for part in (kept, points))
        rows = nearest(after, before, 1, Backend.EXACT).numpy().ravel()
        return Purified(rows, kept - points[rows])

    def logits(self, clouds: Tensor, classify: Classify, rng: np.random.Generator) -> Tensor:
        """For [batch, points, channels] subsets of clouds that are already `purified`."""
        for part in self.having("vote"):
            classify = partial(part.vote, classify=classify)
        if not self.purifiers(True):
            return classify(clouds)
        points = clouds.detach().cpu().numpy()[..., :3]
        kept = [self.purified(xyz, rng, True).of_tensor(cloud) for xyz, cloud in zip(points, clouds, strict=True)]
        if len({len(cloud) for cloud in kept}) == 1:
            return classify(torch.stack(kept))
        return torch.cat([classify(cloud[None]) for cloud in kept])

    def suspicions(self, clouds: Tensor, classify: Classify, rng: np.random.Generator) -> list[Tensor]:
        """[batch] for each detector, which sees the model behind the other parts."""
        defended = partial(self.logits, classify=classify, rng=rng)
        return [torch.as_tensor(part.suspicion(clouds, defended, rng)).cpu() for part in self.having("suspicion")]

    def alarms(self, clouds: Tensor, classify: Classify, rng: np.random.Generator) -> Tensor:
        """[batch], positive where a cloud is rejected: the logarithm of its suspicion over the threshold."""
        alarms = torch.full((len(clouds),), -torch.inf)
        for suspicion, threshold in zip(self.suspicions(clouds, classify, rng), self.thresholds, strict=True):
            assert threshold is not None, "the defence has not been calibrated"
            alarms = alarms.maximum(((suspicion.float().clamp(min=0) + 1e-30) / (threshold + 1e-30)).log())
        return alarms

    def calibrated(self, clean_suspicions: Sequence[Sequence[float]]) -> Self:
        """From [objects, detectors] suspicions of correctly classified clean objects."""
        if not len(clean_suspicions):
            raise InputError(f"can't calibrate '{self.name}': the model gets none of the clean objects right.")
        columns = zip(self.thresholds, self.having("suspicion"), np.transpose(clean_suspicions), strict=True)
        thresholds = (
            float(np.quantile(values, 1 - getattr(part, "false_alarms", FALSE_ALARMS))) if given is None else given
            for given, part, values in columns
        )
        return replace(self, thresholds=tuple(thresholds))


UNDEFENDED = Defense("none", ())
