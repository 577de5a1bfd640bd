"""`knn_cuda`, as Point-BERT and its successors use it."""

import torch
from torch import Tensor, nn

from advshape.models.operators import searches


class KNN(nn.Module):
    def __init__(self, k: int, transpose_mode: bool = False) -> None:
        super().__init__()
        self.k = k
        self.channels_last = transpose_mode

    @torch.no_grad()
    def forward(self, ref: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        if self.channels_last:
            squares, index = searches.nearest(query, ref, self.k)
            return squares.sqrt(), index
        squares, index = searches.nearest(query.mT, ref.mT, self.k)
        return squares.sqrt().mT.contiguous(), index.mT.contiguous()
