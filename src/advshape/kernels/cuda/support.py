"""What a card, and the machine around it, can run."""

import logging
import os
from functools import cache

import torch

log = logging.getLogger(__name__)


@cache
def has_bfloat16(device: torch.device) -> bool:
    return torch.version.hip is None and torch.cuda.get_device_capability(device) >= (8, 0)


@cache
def runs_triton(device: torch.device) -> bool:
    """Triton supports the same cards as bfloat16. It isn't shipped for Windows, and needs a C compiler."""
    if os.environ.get("ADVSHAPE_TRITON") == "0" or not has_bfloat16(device):
        return False
    try:
        import triton

        if tuple(map(int, triton.__version__.split(".")[:2])) < (3, 6):
            raise ImportError("the kernels need version 3.6 or later.")
        triton.runtime.driver.active.get_current_target()
    except Exception as error:
        log.warning("Triton can't run here, so the GPU will be slower: %s", str(error).partition("\n")[0])
        return False
    return True
