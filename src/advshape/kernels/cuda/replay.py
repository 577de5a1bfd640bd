"""A loss and its backward pass as one CUDA graph. Launching their small kernels takes longer than running them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

import torch
from torch import Tensor

_stream_on = cache(torch.cuda.Stream)  # Every new stream would keep a workspace of its own.
_workspace = Lock()  # Graphs that were recorded on one stream share it, so they take turns.


@contextmanager
def replayed(loss: Callable[..., Tensor], *examples: Tensor) -> Iterator[Callable[..., Tensor]]:
    """A function with another value than `loss`, but the same gradient in its first argument.

    `loss` must depend on nothing but its arguments, and must not wait for the GPU.
    """
    inputs, graph = [example.detach().clone() for example in examples], torch.cuda.CUDAGraph()
    stream = _stream_on(device := examples[0].device)

    def gradient() -> Tensor:
        parameters = inputs[0].detach().requires_grad_()
        return torch.autograd.grad(loss(parameters, *inputs[1:]), parameters)[0]

    def replay(*arguments: Tensor) -> Tensor:
        for kept, given in zip(inputs, arguments, strict=True):
            kept.copy_(given.detach())
        graph.replay()
        return (arguments[0] * recorded).sum()

    with _workspace, torch.cuda.device(device):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream), torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
            gradient()  # Kernels can't be compiled while they are being recorded.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                recorded = gradient()
        try:
            yield replay
        finally:
            torch.cuda.synchronize()
            graph.reset()
