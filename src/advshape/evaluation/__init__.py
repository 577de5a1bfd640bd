"""The judge and its measures."""
