"""Barchard's CensorCorr without simulation: the correlation of a bivariate normal population after censoring."""

import math
from statistics import NormalDist

lazy from scipy.integrate import quad
lazy from scipy.optimize import brentq

_NORMAL = NormalDist()
_FAR = 9.0


def censored_correlation(
    rho: float, left_x: float = 0.0, right_x: float = 0.0, left_y: float = 0.0, right_y: float = 0.0
) -> float:
    """The correlation of the recorded values, where these shares are censored on the left and right."""
    if not -1 <= rho <= 1:
        raise ValueError(f"rho must be from -1 to 1, not {rho}")
    floor_x, ceiling_x = _limits(left_x, right_x)
    floor_y, ceiling_y = _limits(left_y, right_y)
    noise = math.sqrt(1 - rho * rho)
    mean_x = _recorded_mean(0.0, 1.0, floor_x, ceiling_x)
    mean_y = _recorded_mean(0.0, 1.0, floor_y, ceiling_y)

    def product(value: float) -> float:
        recorded_x = min(max(value, floor_x), ceiling_x)
        expected_y = _recorded_mean(rho * value, noise, floor_y, ceiling_y)
        return (recorded_x - mean_x) * (expected_y - mean_y) * _NORMAL.pdf(value)

    kinks = [floor_x, ceiling_x]
    if rho != 0:
        kinks += [floor_y / rho, ceiling_y / rho]
    kinks = [kink for kink in kinks if abs(kink) < _FAR]
    covariance, _ = quad(product, -_FAR, _FAR, points=kinks or None, epsabs=1e-12, epsrel=1e-12, limit=200)
    sds = _recorded_sd(floor_x, ceiling_x) * _recorded_sd(floor_y, ceiling_y)
    return max(-1.0, min(1.0, float(covariance) / sds))


def uncensored_correlation(
    r: float, left_x: float = 0.0, right_x: float = 0.0, left_y: float = 0.0, right_y: float = 0.0
) -> float:
    """The inverse of `censored_correlation`: the rho that leaves a correlation of r after this censoring."""

    def excess(rho: float) -> float:
        return censored_correlation(rho, left_x, right_x, left_y, right_y) - r

    low, high = excess(-1.0), excess(1.0)
    if not (low <= 1e-9 and high >= -1e-9):
        raise ValueError(f"this censoring leaves correlations from {low + r:.4f} to {high + r:.4f} only, not {r}")
    if low >= -1e-12:
        return -1.0
    if high <= 1e-12:
        return 1.0
    return float(brentq(excess, -1, 1, xtol=1e-13))


def check_shares(left: float, right: float) -> None:
    if not (left >= 0 and right >= 0 and left + right < 1):
        raise ValueError("the shares censored on the left and right of a variable must be 0 or more and sum to under 1")


def _limits(left: float, right: float) -> tuple[float, float]:
    check_shares(left, right)
    floor = _NORMAL.inv_cdf(left) if left > 0 else -_FAR
    ceiling = -_NORMAL.inv_cdf(right) if right > 0 else _FAR
    return floor, ceiling


def _recorded_mean(mean: float, sd: float, floor: float, ceiling: float) -> float:
    def shortfall(gap: float) -> float:
        if sd == 0:
            return max(gap, 0.0)
        return gap * _NORMAL.cdf(gap / sd) + sd * _NORMAL.pdf(gap / sd)

    return mean + shortfall(floor - mean) - shortfall(mean - ceiling)


def _recorded_sd(floor: float, ceiling: float) -> float:
    square = 1 + sum((limit**2 - 1) * _NORMAL.cdf(limit) + limit * _NORMAL.pdf(limit) for limit in (floor, -ceiling))
    return math.sqrt(square - _recorded_mean(0.0, 1.0, floor, ceiling) ** 2)
