"""Clouds, meshes, solids, print checks and the scanner. Knows no model."""
