"""Triton kernels. They have run only in its interpreter, so ADVSHAPE_TRITON=1 must ask for them."""
