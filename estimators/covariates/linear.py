"""Least squares on covariates that have no gaps, and whether they leave anything of a variable."""

import numpy as np

from rhosim.estimators.jit import Floats

_NOTHING_LEFT = 1e-5  # of a column's SD
_FIRST_LOOK = 100  # rows, which nearly always settle it


def basis_of(covariates: Floats) -> Floats:
    """Orthogonal columns with mean 0 and SD 1 that span these, less any that are constant or collinear."""
    centred = covariates - covariates.mean(axis=0)
    centred = centred[:, np.ptp(covariates, axis=0) > 0]
    directions, sizes, _ = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)
    return np.asarray(directions[:, sizes > _NOTHING_LEFT / 100] * np.sqrt(len(covariates)))


def residuals(values: Floats, basis: Floats) -> Floats:
    centred = values - values.mean()
    return np.asarray(centred - basis @ (centred @ basis) / len(values))


def is_determined(values: Floats, covariates: Floats) -> bool:
    """Whether the values are constant, or a linear function of the covariates."""
    return bool(np.ptp(values) == 0 or residuals(values, basis_of(covariates)).std() <= _NOTHING_LEFT * values.std())


def is_in_order(index: Floats, low: Floats, high: Floats) -> bool:
    """Whether a variable that is known by these bounds varies, and is a rising function of the index."""
    inset = np.where(low < high, 1e-9, 0.0)  # so that ranges which only touch are in an order
    low, high = low + inset, high - inset
    for rows in (slice(None, None, 1 + len(index) // _FIRST_LOOK), slice(None)):
        order = np.lexsort((-low[rows], index[rows]))
        if (np.maximum.accumulate(low[rows][order]) > high[rows][order]).any():
            return False
    return bool(low.max() > high.min())
