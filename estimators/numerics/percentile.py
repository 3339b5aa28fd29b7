"""A sample's percentile, by a selection without branches: Numba's own takes several times as long."""

import math

import numpy as np

from rhosim.estimators.jit import Floats, jit


@jit
def percentile(values: Floats, share: float) -> float:
    """As NumPy's and R's default."""
    position = share * (len(values) - 1)
    rank = int(position)
    size = len(values)
    pool, spare = values.copy(), np.empty(size)
    following = math.inf  # the least value known to lie beyond the pool
    while True:
        pivot = pool[size // 2]
        below = above = 0
        for i in range(size):  # each value is written to both sides, and kept only where the count moves on
            value = pool[i]
            pool[below] = value
            spare[above] = value
            below += 1 if value < pivot else 0
            above += 1 if value > pivot else 0
        up_to_pivot = size - above
        if rank < below:
            size = below
            following = pivot
        elif rank >= up_to_pivot:
            pool, spare = spare, pool
            rank -= up_to_pivot
            size = above
        else:
            for i in range(above):
                following = min(following, spare[i])
            if rank + 1 < up_to_pivot or math.isinf(following):
                following = pivot
            return float(pivot + (position - int(position)) * (following - pivot))
