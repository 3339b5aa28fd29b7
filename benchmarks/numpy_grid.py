"""The Anderson grid in plain NumPy, as fast as we can write it: exact statistics, in blocks that fit the cache."""

import itertools

import numpy as np

SIZE = 8192
CELLS = list(itertools.product((0.1, 0.3, 0.5, 0.7, 0.9), (25, 50, 100, 500, 1000), (0, 25, 50, 100, 250, 500, 1000)))


def block_sums(rng, rho, n, m):
    """For each of the four estimators, the sums that its bias, its RMSE and its contrast need."""
    spread = (1 - rho * rho) ** 0.5
    sxx, unexplained, more = (rng.standard_gamma(df / 2, SIZE) * 2 for df in (n - 1, n - 2, m))
    z, next_x, next_z = rng.standard_normal((3, SIZE))
    length = np.sqrt(sxx)
    along = rho * length + spread * z
    syy = along * along + spread**2 * unexplained
    next_y = rho * next_x + spread * next_z
    r = along / np.sqrt(syy)
    plus_one = (along * length + next_x * next_y) / np.sqrt((sxx + next_x * next_x) * (syy + next_y * next_y))
    growth, r_squared = 1 + more / sxx, r * r
    ratios = (growth * ((n - ddof) / (n + m - ddof)) for ddof in (1, 0))
    errors = [one - rho for one in (r, plus_one, *(r * np.sqrt(k / (1 + r_squared * (k - 1))) for k in ratios))]
    squares = [error * error for error in errors]
    return np.array([(e.sum(), s.sum(), s @ s, s @ squares[0]) for e, s in zip(errors, squares, strict=True)])


def grid(blocks):
    rng = np.random.Generator(np.random.SFC64(0))
    return [sum(block_sums(rng, *cell) for _ in range(blocks)) for cell in CELLS]
