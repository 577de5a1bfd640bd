"""Differentiable normals of moved points, for victims that take normals."""

import torch
import torch.nn.functional as F
from torch import Tensor

from advshape.geometry.normals import PLANE_NEIGHBOURS
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.neighbours import nearest


def plane_normals(
    points: Tensor, among: Tensor, outward: Tensor, backend: Backend, count: int = PLANE_NEIGHBOURS
) -> Tensor:
    """[batch, points, 3] normals of the planes through each point's neighbours, on the side of `outward`.

    Inverse iteration is used because an eigenvector's gradient is unbounded on a round patch.
    """
    patches = take(among, nearest(points, among, count, backend))
    patches = patches - patches.mean(2, keepdim=True)
    scatter = patches.mT @ patches
    size = scatter.detach().diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None] + 1e-12
    inverse = torch.linalg.inv_ex(scatter / size + 1e-3 * torch.eye(3, device=points.device)).inverse
    normals = outward
    for _ in range(3):
        normals = F.normalize((inverse @ normals[..., None])[..., 0], dim=-1)
    return normals
