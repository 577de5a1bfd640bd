"""Numba kernels, one cloud a call. They release the GIL, so threads spread clouds over cores."""
