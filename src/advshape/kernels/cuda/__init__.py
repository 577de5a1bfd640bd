"""What runs on an NVIDIA GPU. Only `searches` and `fused` import Triton."""
