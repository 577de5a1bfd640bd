"""The standard evaluation: a fixed cascade of attacks for each threat."""
