"""A research repository's model, run from an unchanged checkout."""
