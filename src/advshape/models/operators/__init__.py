"""Stand-ins for the CUDA operators that research code calls. Names and arguments are the originals'."""
