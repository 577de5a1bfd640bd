"""The experiments of Tsai et al. (AAAI 2020), with their figures."""
