"""Defences: one file for each, and the pipeline that joins them and wraps a victim."""
