"""Least squares on covariates that have no gaps."""

import numpy as np

from rhosim.estimators.jit import Floats

_NOTHING_LEFT = 1e-5  # of a column's SD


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
