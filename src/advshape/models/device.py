"""Choosing where a model runs."""

import torch

from advshape.errors import InputError


def resolve_device(name: str | torch.device | None) -> torch.device:
    """The named device if it works, or else a CUDA device if there is one, or the CPU."""
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"can't use device '{name}': {str(error).splitlines()[0][:200]}") from error
