"""A program: compiles every Triton kernel for a card that need not be there. The interpreter accepts far more."""

from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from advshape.kernels.cuda import pooling, searches, spline
from advshape.kernels.pooled_mlp import Layers

CONSUMER_CARD, ITS_SHARED_MEMORY = GPUTarget("cuda", 86, 32), 99 * 1024
launch = JITFunction.run


def only_compile(kernel, *arguments, warmup, **options):
    assert launch(kernel, *arguments, warmup=True, **options).metadata.shared <= ITS_SHARED_MEMORY
    print(kernel.__name__)


JITFunction.run = only_compile
driver.set_active(
    SimpleNamespace(get_current_target=lambda: CONSUMER_CARD, get_current_device=int, get_current_stream=int)
)
xyz = torch.rand(2, 1024, 3)
searches.farthest_points(xyz, torch.empty(2, 512, dtype=torch.long))
searches.ball_query(xyz, xyz, 0.2, 32)
searches.nearest(xyz, xyz, 6)
layers = Layers(*map(torch.rand, [(128, 3), (128, 5), (128,), (128, 128), (128,), (256, 128)]))
offsets, terms = (torch.rand(shape, requires_grad=True) for shape in ((2, 8, 64, 3), (2, 50, 128)))
pooling.fused(offsets, terms, torch.zeros(2, 8, 64, dtype=torch.long), layers, torch.bfloat16).sum().backward()
for backward in (False, True):
    spline.transfer(xyz[0], torch.rand(5, 5, 5, 3), xyz[1], backward)
