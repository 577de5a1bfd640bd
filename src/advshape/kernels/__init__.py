"""Sampling, neighbours and the pooled MLP. Knows only tensors."""
