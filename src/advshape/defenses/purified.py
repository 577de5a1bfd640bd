"""A model behind purifiers. Those that work on a whole measurement also draw the model's subset from what is left."""

import inspect
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from advshape.core.clouds import Clouds
from advshape.core.model import Model, Output, Wrapper
from advshape.defenses.wrappers import is_random
from advshape.errors import InputError
from advshape.kernels.backend import Backend
from advshape.kernels.neighbours import nearest
from advshape.models.classifier import Classifier

_CALLS_PER_WHOLE_CLOUD = 10


@dataclass
class _StraightThrough:
    """A purifier's output as the nearest input points plus offsets, so that gradients pass it (BPDA)."""

    given: Tensor
    rows: Tensor
    offsets: Tensor
    uses: int = 0

    def of(self, points: Tensor) -> Tensor:
        """For the points that it was made from, or a copy of them that is turned and slightly moved."""
        offsets = self.offsets
        if self.uses and offsets.any():
            offsets = offsets @ torch.linalg.lstsq(self.given, points.detach().cpu()).solution
        self.uses += 1
        return points[self.rows] + offsets.to(points.device)


Cache = dict[Hashable, _StraightThrough]


@dataclass(eq=False)
class Purified(Wrapper):
    name: str
    parts: Sequence[Any]
    takes_whole: bool
    is_sampled: bool = False
    cache: Cache = field(default_factory=dict)
    """What a search may use again at its next steps."""

    def __post_init__(self) -> None:
        about = self.inner.about
        self.about = about._replace(
            inputs=about.inputs._replace(whole=self.takes_whole),
            is_random=about.is_random or any(map(is_random, self.parts)),
        )

    def __call__(self, clouds: Clouds, rng: np.random.Generator, backend: Backend = Backend.EXACT) -> Output:
        size = self.about.inputs.points
        if clouds.is_whole and not self.takes_whole:
            clouds = clouds.subsets(size, rng)
        cache = self.cache if torch.is_grad_enabled() else {}
        kept = [self._purified(clouds[row : row + 1], cache, rng, backend) for row in range(len(clouds))]
        if clouds.is_whole:
            kept = [cloud.subsets(size, rng) for cloud in kept]
        elif _has_fixed_size(self.inner):  # An upsampler gives more points than such a model can take.
            kept = [cloud.subsets(size, rng) if cloud.size > size >= clouds.size else cloud for cloud in kept]
        if len({cloud.size for cloud in kept}) > 1:
            return Output.joined([self.inner(cloud, rng, backend) for cloud in kept])
        return self.inner(Clouds.joined(kept), rng, backend)

    def sampled(self) -> Self:
        return replace(super().sampled(), is_sampled=True, cache={})

    def _purified(self, cloud: Clouds, cache: Cache, rng: np.random.Generator, backend: Backend) -> Clouds:
        points = cloud.points[0]
        normals = None if cloud.normals is None else cloud.normals[0]
        for number, part in enumerate(self.parts):
            # Verdicts come from `purify` where there is one, since that is what the user deploys.
            if hasattr(part, "purify_tensor") and (points.requires_grad or not hasattr(part, "purify")):
                kept = self._checked(_purify_tensor(part, points.to(self.about.device), rng, backend)).to(points.device)
                rows = None if normals is None else _nearest_rows(kept, points)
            else:
                source = cloud.sources[0] if cloud.sources else object()
                passed = self._straight_through(part, points, cache, (number, len(points), source), rng)
                kept = passed.of(points)
                rows = passed.rows
            points = kept
            normals = None if normals is None else normals[rows]
        return Clouds(points[None], None if normals is None else normals[None])

    def _straight_through(
        self, part: Any, points: Tensor, cache: Cache, key: Hashable, rng: np.random.Generator
    ) -> _StraightThrough:
        """A slow part says for how many calls its output may be used, as `refresh`."""
        given = points.detach().cpu()
        lifetime = getattr(part, "refresh", _CALLS_PER_WHOLE_CLOUD if self.is_sampled and self.takes_whole else 1)
        known = cache.pop(key, None)
        if known is None or not (known.uses < lifetime or (not is_random(part) and known.given.equal(given))):
            kept = self._checked(torch.from_numpy(np.array(part.purify(given.double().numpy(), rng), np.float32)))
            rows = _nearest_rows(kept, given)
            known = _StraightThrough(given, rows, kept - given[rows])
        cache[key] = known
        if len(cache) > 64:
            del cache[next(iter(cache))]
        return known

    def _checked(self, points: Tensor) -> Tensor:
        if points.ndim != 2 or points.shape[1] != 3 or len(points) < 32 or not points.isfinite().all():
            found = f"an array of shape {list(points.shape)}"
            raise InputError(f"defence '{self.name}' must return at least 32 finite [x, y, z] points, not {found}.")
        return points


def _purify_tensor(part: Any, points: Tensor, rng: np.random.Generator, backend: Backend) -> Tensor:
    taken = inspect.signature(part.purify_tensor).parameters
    options = {name: value for name, value in (("rng", rng), ("backend", backend)) if name in taken}
    return part.purify_tensor(points[None], **options)[0]


def _has_fixed_size(model: Model) -> bool:
    if isinstance(model, Wrapper):
        return _has_fixed_size(model.inner)
    return isinstance(model, Classifier) and model.findings.has_fixed_size


def _nearest_rows(kept: Tensor, given: Tensor) -> Tensor:
    return nearest(kept[None], given[None], 1, Backend.EXACT).flatten()
