"""Four tests of equal means that Brown & Forsythe (1974) compare. Each array has a row for each replicate."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

import rhosim

Values = NDArray[np.float64]


@rhosim.model(truth=0, block=True)
def normal_groups(rng: np.random.Generator, size: int, sizes: list[int], sds: list[float]) -> dict[str, Values]:
    groups = [rng.normal(0, sd, (size, n)) for n, sd in zip(sizes, sds, strict=True)]
    return {
        "means": np.column_stack([group.mean(axis=1) for group in groups]),
        "variances": np.column_stack([group.var(axis=1, ddof=1) for group in groups]),
    }


@rhosim.estimator(block=True)
def anova_f(means: Values, variances: Values, sizes: list[int]) -> rhosim.Estimate:
    n, df = np.array(sizes), len(sizes) - 1
    ratio = squares_between(means, n) / df / np.average(variances, axis=1, weights=n - 1)
    return rhosim.Estimate(p_value=stats.f.sf(ratio, df, (n - 1).sum()))


@rhosim.estimator(block=True)
def f_star(means: Values, variances: Values, sizes: list[int]) -> rhosim.Estimate:
    n = np.array(sizes)
    parts = (1 - n / n.sum()) * variances
    error_df = parts.sum(axis=1) ** 2 / (parts**2 / (n - 1)).sum(axis=1)
    return rhosim.Estimate(p_value=stats.f.sf(squares_between(means, n) / parts.sum(axis=1), len(n) - 1, error_df))


@rhosim.estimator(block=True)
def welch(means: Values, variances: Values, sizes: list[int]) -> rhosim.Estimate:
    k, (squares, doubt) = len(sizes), weighted(means, variances, sizes)
    ratio = squares / (k - 1) / (1 + 2 * (k - 2) / (k * k - 1) * doubt)
    return rhosim.Estimate(p_value=stats.f.sf(ratio, k - 1, (k * k - 1) / (3 * doubt)))


@rhosim.estimator(block=True)
def james(means: Values, variances: Values, sizes: list[int]) -> rhosim.Estimate:
    """His first-order test rejects above c (1 + (3c + k + 1) · doubt / (2 (k² - 1))), which is solved for χ²'s c."""
    k, (squares, doubt) = len(sizes), weighted(means, variances, sizes)
    a, b = 3 * doubt / (2 * (k * k - 1)), 1 + doubt / (2 * (k - 1))
    return rhosim.Estimate(p_value=stats.chi2.sf((np.sqrt(b * b + 4 * a * squares) - b) / (2 * a), k - 1))


def squares_between(means: Values, weights: Values) -> Values:
    centre = (weights * means).sum(axis=1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
    return np.asarray((weights * (means - centre) ** 2).sum(axis=1))


def weighted(means: Values, variances: Values, sizes: list[int]) -> tuple[Values, Values]:
    """The squares between groups that are weighted by their precision, and a measure of the weights' error."""
    weights = np.array(sizes) / variances
    shares = weights / weights.sum(axis=1, keepdims=True)
    return squares_between(means, weights), ((1 - shares) ** 2 / (np.array(sizes) - 1)).sum(axis=1)
