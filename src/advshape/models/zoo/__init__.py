"""The package's own architectures, one file each."""
