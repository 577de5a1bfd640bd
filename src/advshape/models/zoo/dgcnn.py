"""DGCNN (Wang et al., TOG 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advshape.kernels.backend import Backend
from advshape.kernels.edges import feature_neighbours, max_over_neighbours
from advshape.kernels.grouping import take, whole_cloud
from advshape.kernels.linear import PointwiseProduct
from advshape.models.zoo.network import Head, Keys, Layer, Network, Options, Sampling

_SLOPE = 0.2


def _conv(index: int, inputs: int, outputs: int, norm: bool) -> Layer:
    return Layer(inputs, outputs, Keys(f"conv{index}.0", f"conv{index}.1", 1 if index == 5 else 2, False), norm)


class EdgeConv(nn.Module):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer, self._of_neighbour, self._of_centre = layer, PointwiseProduct(), PointwiseProduct()

    def forward(self, features: Tensor, count: int, backend: Backend) -> Tensor:
        """The maximum over each point's edges [neighbour - point, point]."""
        neighbours = feature_neighbours(features, count, backend)
        if backend is Backend.PLAIN:
            centres = features[:, :, None].expand(-1, -1, count, -1)
            edges = torch.cat([take(features, neighbours) - centres, centres], -1)
            pooled = (
                F.conv2d(edges.permute(0, 3, 1, 2), self.layer.weight[..., None, None])
                .permute(0, 2, 3, 1)
                .max(2)
                .values
            )
        else:
            # The layer is linear, so it splits into a term for the neighbour and one for the point.
            difference, own = self.layer.weight.chunk(2, 1)
            terms = self._of_neighbour(features, difference, backend)
            pooled = max_over_neighbours(terms, neighbours, backend) - terms + self._of_centre(features, own, backend)
        return F.leaky_relu(self.layer.finish(pooled), _SLOPE)


class DGCNN(Network):
    neighbours: int = 20

    def __init__(self, options: Options, embedding: int = 1024) -> None:
        super().__init__(options)
        widths = 6 if options.normals else 3, 64, 64, 128, 256
        self.convs = nn.ModuleList(EdgeConv(_conv(i, 2 * widths[i - 1], widths[i], options.norms)) for i in range(1, 5))
        self.embedding, self._embed = _conv(5, sum(widths[1:]), embedding, options.norms), PointwiseProduct()
        keys = [Keys("linear1", "bn6", has_bias=False), Keys("linear2", "bn7"), Keys("linear3", None)]
        self.head = Head(2 * embedding, options.classes, keys, options.norms, options.dropout, _SLOPE)

    def layer_by_layer(self, clouds: Tensor, backend: Backend, sampling: Sampling) -> Tensor:
        levels = [clouds]
        for conv in self.convs:
            levels.append(conv(levels[-1], min(self.neighbours, clouds.shape[1]), backend))
        rows = self.embedding.finish(self._embed(torch.cat(levels[1:], -1), self.embedding.weight, backend))
        rows = F.leaky_relu(rows, _SLOPE)
        highest = max_over_neighbours(rows, whole_cloud(clouds)[1].members, backend)
        return self.head(torch.cat([highest[:, 0], rows.mean(1)], 1))
