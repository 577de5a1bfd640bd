"""Tests 3D point-cloud classifiers against objects that could really exist."""

__version__ = "0.1.0"
