"""The Z-curve, along which neighbours in space mostly stay neighbours."""

import numpy as np

SPREAD = np.array([int(f"{cell:b}", 8) for cell in range(1024)])
"""Each cell number with two zeros between its bits. A cell's place is SPREAD[x] + 2 SPREAD[y] + 4 SPREAD[z]."""
