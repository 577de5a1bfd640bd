"""The Muon optimiser (Jordan et al., 2024): momentum, with each matrix's update made orthogonal."""

from collections.abc import Iterable

import torch
from torch import Tensor

from advshape.kernels.cpu.vector_ir import HAS_BFLOAT16


def _orthogonalised(update: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which push every singular value toward 1."""
    tall = update.shape[0] > update.shape[1]
    # PyTorch's own Muon always uses bfloat16, which is very slow on CPUs that emulate it.
    x = (update.T if tall else update).to(torch.bfloat16 if update.is_cuda or HAS_BFLOAT16 else torch.float32)
    x = x / x.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], rate: float, weight_decay: float, momentum: float = 0.95) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
                average.lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonalised(matrix.grad.lerp(average, group["momentum"]))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5)
