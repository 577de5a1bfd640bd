"""PointNet++ with single-scale grouping (Qi et al., NeurIPS 2017)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from advshape.kernels.backend import Backend
from advshape.kernels.grouping import ball_query, farthest_points, take, whole_cloud
from advshape.kernels.pooled_mlp import Layers, PooledMLP


class Balls(NamedTuple):
    count: int
    radius: float
    size: int


def _weight(outputs: int, inputs: int, gain: float = 1.0) -> nn.Parameter:
    return nn.Parameter(torch.randn(outputs, inputs) * (gain * (2 / max(inputs, 1)) ** 0.5))


class SetAbstraction(nn.Module):
    """Pools the points in each ball, or the whole cloud, into one feature vector.

    The only norm comes after pooling, where training can afford it. A checkpoint's own norms
    are folded into the weights when it is loaded.
    """

    def __init__(self, balls: Balls | None, inputs: int, widths: tuple[int, int, int], norm: bool) -> None:
        super().__init__()
        first, middle, last = widths
        self.balls, self.pool = balls, PooledMLP()
        self.position = _weight(first, 3, gain=1.5 / (balls.radius if balls else 1))
        self.feature = _weight(first, inputs, gain=0.7)
        self.middle, self.last = _weight(middle, first), _weight(last, middle)
        self.first_bias, self.middle_bias, self.last_bias = (nn.Parameter(torch.zeros(width)) for width in widths)
        self.norm = nn.BatchNorm1d(last) if norm else None

    def forward(self, xyz: Tensor, features: Tensor, backend: Backend, thinning: int) -> tuple[Tensor, Tensor]:
        """[batch, points, 3] and [batch, points, channels] to the same for the centres."""
        if self.balls:
            centres = take(xyz, farthest_points(xyz, self.balls.count // thinning, backend))
            groups = ball_query(xyz, centres, self.balls.radius, self.balls.size, backend)
        else:
            centres, groups = xyz.new_zeros(len(xyz), 1, 3), whole_cloud(xyz)
        layers = Layers(self.position, self.feature, self.first_bias, self.middle, self.middle_bias, self.last)
        pooled = self.pool(xyz, features, centres, groups, layers, backend)
        if self.norm is None:
            return centres, (pooled + self.last_bias).relu_()
        return centres, self.norm(pooled.flatten(0, 1)).relu_().view_as(pooled)


class SSG(nn.Module):
    """[batch, points, 3] to [batch, classes] logits. `norms` adds the batch norms that training needs."""

    def __init__(self, classes: int, norms: bool = False, dropout: float = 0.0) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            [
                SetAbstraction(Balls(512, 0.2, 32), 0, (64, 64, 128), norms),
                SetAbstraction(Balls(128, 0.4, 64), 128, (128, 128, 256), norms),
                SetAbstraction(None, 256, (256, 512, 1024), norms),
            ]
        )
        self.hidden = nn.ModuleList([nn.Linear(1024, 512), nn.Linear(512, 256)])
        self.hidden_norms = nn.ModuleList([nn.BatchNorm1d(width) if norms else nn.Identity() for width in (512, 256)])
        self.output, self.dropout = nn.Linear(256, classes), nn.Dropout(dropout)

    def forward(self, xyz: Tensor, backend: Backend = Backend.EXACT, thinning: int = 1) -> Tensor:
        """`thinning` divides the number of centres, for cheap early training."""
        features = xyz.new_empty(*xyz.shape[:2], 0)
        for level in self.levels:
            xyz, features = level(xyz, features, backend, thinning)
        features = features[:, 0]
        for layer, norm in zip(self.hidden, self.hidden_norms, strict=True):
            features = self.dropout(norm(layer(features)).relu())
        logits: Tensor = self.output(features)
        return logits
