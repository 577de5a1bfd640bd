"""Attacks that deform the solid: a field, an objective and a search."""
