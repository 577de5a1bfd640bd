"""Goals, losses, the optimisation loop, and one file for each attack."""
