"""Nearest neighbours."""

import torch
from torch import Tensor

from advshape.kernels.backend import Backend
from advshape.kernels.cpu import neighbours as cpu
from advshape.kernels.grouping import squared_distances
from advshape.kernels.threads import for_each


def nearest(queries: Tensor, points: Tensor, count: int, backend: Backend) -> Tensor:
    """[batch, queries, count] indices into [batch, points, 3], the nearest first."""
    queries, points = queries.detach(), points.detach()
    if backend.uses_triton_for(points):
        from advshape.kernels.cuda import searches

        return searches.nearest(queries, points, count)
    if not backend.is_compiled_for(points):
        return squared_distances(queries, points).topk(count, largest=False).indices
    found = torch.empty(*queries.shape[:2], count, dtype=torch.long)
    asked, clouds, out = (part.contiguous().numpy() for part in (queries, points, found))
    for_each(lambda i: cpu.nearest(asked[i], clouds[i], out[i]), len(points))
    return found
