"""A loss and its backward pass as one CUDA graph. Launching their small kernels takes longer than running them."""

from collections.abc import Callable
from functools import cache
from threading import Lock

import torch
from torch import Tensor

_stream_on = cache(torch.cuda.Stream)  # Every new stream would keep a workspace of its own.
_recording = Lock()


class Replay:
    """`loss` must depend on nothing but its arguments, and must not wait for the GPU."""

    def __init__(self, loss: Callable[..., Tensor], *examples: Tensor) -> None:
        self._inputs, self._graph = [example.detach().clone() for example in examples], torch.cuda.CUDAGraph()
        stream = _stream_on(device := examples[0].device)

        def gradient() -> Tensor:
            parameters = self._inputs[0].detach().requires_grad_()
            return torch.autograd.grad(loss(parameters, *self._inputs[1:]), parameters)[0]

        with _recording, torch.enable_grad(), torch.cuda.device(device), torch.cuda.stream(stream):
            torch.cuda.synchronize()
            gradient()  # Kernels can't be compiled while they are being recorded.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._gradient = gradient()

    def __call__(self, parameters: Tensor, *others: Tensor) -> Tensor:
        """Not the loss itself, but a number with the same gradient in `parameters`."""
        for kept, given in zip(self._inputs, (parameters.detach(), *others), strict=True):
            kept.copy_(given)
        self._graph.replay()
        return (parameters * self._gradient).sum()
