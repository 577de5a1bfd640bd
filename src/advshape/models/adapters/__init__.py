"""Models that are not plain PyTorch modules, made to look like one."""
