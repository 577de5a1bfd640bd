"""Rows, rates and summaries."""
