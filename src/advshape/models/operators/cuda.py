"""Runs code with a hard-coded CUDA device on the CPU."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

PATCHING = threading.RLock()
"""Held while anything global is replaced, since a Dask worker may run several threads."""

_TYPES = [f"{kind}Tensor" for kind in ("Float", "Double", "Half", "Long", "Int", "Short", "Byte", "Bool")]
_REPLACEMENTS: list[tuple[Any, str, Any]] = [
    *((torch.cuda, name, getattr(torch, name)) for name in _TYPES),
    (torch.cuda, "current_device", lambda: 0),
    (torch.cuda, "set_device", lambda device: None),
    (torch.cuda, "synchronize", lambda device=None: None),
    (torch.cuda, "device", nullcontext),
    (torch.serialization, "default_restore_location", lambda storage, location: storage),
]


@contextmanager
def cuda_on_cpu() -> Iterator[None]:
    with PATCHING:
        originals = [(owner, name, getattr(owner, name)) for owner, name, _ in _REPLACEMENTS]
        try:
            for replacement in _REPLACEMENTS:
                setattr(*replacement)
            with _OnCpu():
                yield
        finally:
            for original in originals:
                setattr(*original)


def is_for_want_of_cuda(error: BaseException) -> bool:
    signs = ("not compiled with CUDA", "no NVIDIA driver", "No CUDA GPUs", "torch.cuda.")
    return not torch.cuda.is_available() and any(sign in str(error) for sign in signs)


class _OnCpu(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is Tensor.cuda or function is Tensor.pin_memory:
            return args[0]
        if function is Tensor.get_device:
            return 0  # The CPU's -1 is refused as the number of a device.
        if _is_cuda(kwargs.get("device")):
            kwargs = kwargs | {"device": "cpu"}
        if function is Tensor.to and len(args) > 1 and _is_cuda(args[1]):
            args = (args[0], "cpu", *args[2:])
        if function is Tensor.type and len(args) > 1 and isinstance(args[1], str):
            args = (args[0], args[1].replace(".cuda", ""), *args[2:])
        return function(*args, **kwargs)


def _is_cuda(device: Any) -> bool:
    return type(device) is int or (isinstance(device, str | torch.device) and str(device).startswith("cuda"))
