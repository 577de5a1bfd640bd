import torch

from advshape.attacks.loop import Adam
from advshape.attacks.points.knn import _Adam
from advshape.attacks.points.losses import chamfer_and_smoothing
from advshape.kernels.backend import Backend
from advshape.kernels.grouping import take
from advshape.kernels.spacing import Penalties, subset_and_penalty


def test_subset_and_penalty_match_the_plain_version():
    clean, rows = torch.rand(2, 300, 3), torch.randint(300, (2, 90))
    moved = (clean + 0.03 * torch.randn_like(clean)).requires_grad_()
    chosen = take(moved, rows)
    chamfer, smoothing = chamfer_and_smoothing(chosen, clean, moved, 5, 1.1, Backend.PLAIN)
    plain = chosen, 5 * chamfer + 3 * smoothing
    fast = subset_and_penalty(moved, clean, rows, Penalties(5.0, 3.0, 5, 1.1))
    torch.testing.assert_close(fast, plain)
    upstream = [torch.randn_like(output) for output in plain]
    torch.testing.assert_close(*(torch.autograd.grad(outputs, moved, upstream) for outputs in (fast, plain)))


def test_compiled_adam_matches_the_plain_version():
    ends = torch.zeros(2, 1, 37, 3)
    optimisers = _Adam(0.01), Adam(0.01)
    for gradient in torch.randn(20, 1, 37, 3):
        for optimiser, parameters in zip(optimisers, ends, strict=True):
            optimiser.step(parameters, gradient)
    assert ends[0].abs().max() > 0.01
    torch.testing.assert_close(*ends)
