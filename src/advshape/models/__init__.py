"""Victims, architectures and checkpoints."""
