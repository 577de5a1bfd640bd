"""Attacks that move, add or drop points, one file each."""
