"""The corruptions of ModelNet40-C (Sun et al., 2022), for any cloud."""
