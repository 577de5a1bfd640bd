"""Shape files and data sets."""
