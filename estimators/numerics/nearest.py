"""The valid correlation matrix nearest to one that was put together pair by pair."""

import numpy as np

from rhosim.estimators.jit import Floats


def nearest_correlation(matrix: Floats) -> Floats:
    """In the Frobenius norm, by Higham's (2002) alternating projections. A valid matrix is returned as it is."""
    if np.linalg.eigvalsh(matrix)[0] >= -1e-12:
        return matrix
    current = matrix
    correction = np.zeros_like(matrix)
    for _ in range(10_000):
        values, vectors = np.linalg.eigh(current - correction)
        valid = (vectors * np.maximum(values, 1e-9)) @ vectors.T
        correction = valid - (current - correction)
        current = valid.copy()
        np.fill_diagonal(current, 1.0)
        if abs(np.diag(valid) - 1).max() < 1e-9:
            break
    scale = np.sqrt(np.diag(valid))
    nearest = (valid + valid.T) / 2 / np.outer(scale, scale)
    np.fill_diagonal(nearest, 1.0)
    return nearest  # type: ignore[no-any-return]
