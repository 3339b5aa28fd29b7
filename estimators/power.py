"""Power: of a group analysis whose regressor is estimated with error (Halpern & Gureckis), and of a correlation."""

import math
from collections.abc import Callable
from statistics import NormalDist

lazy from scipy import special
lazy from scipy.optimize import brentq

from rhosim.estimators.correlation import critical_z

Power = Callable[[float, int, float], float]


def expected_t(fit: float, cnr: float, icc: float, n: int, trials: int) -> float:
    """Eq. 24. `fit` is the correlation of the estimated with the true regressor."""
    variance = fit**2 * icc * (trials - 2) + 1 - icc + (1 - fit**2) * (icc + cnr**2)
    return fit * cnr * math.sqrt(n * (trials - 2) / variance)


def t_test_power(t: float, n: int, level: float = 0.95) -> float:
    """Of the two-sided one-sample test, from the noncentral t."""
    upper, lower = special.nctdtr(n - 1, [-t, t], special.stdtrit(n - 1, (1 - level) / 2))
    # SciPy can give NaN far out, where a tail holds all or nothing.
    if not math.isfinite(upper):
        upper = 1.0 if t > 0 else 0.0
    if not math.isfinite(lower):
        lower = 1.0 if t < 0 else 0.0
    return float(upper + lower)


def released_script_power(t: float, n: int, level: float = 0.95) -> float:
    """The authors' script multiplies t by √n once more, and shifts a central t. For comparison only."""
    critical = special.stdtrit(n - 1, (1 - level) / 2)
    shift = t * math.sqrt(n)
    return float(special.stdtr(n - 1, critical + shift) + special.stdtr(n - 1, critical - shift))


def equivalent_gain(
    fit: float, cnr: float, icc: float, n: int, trials: int, level: float = 0.95, power: Power = t_test_power
) -> float:
    """δ of Eq. 25: the gain in fit that is worth one more person. NaN where even a perfect fit is not."""
    target = power(expected_t(fit, cnr, icc, n + 1, trials), n + 1, level)

    def shortfall(gain: float) -> float:
        return target - power(expected_t(fit + gain, cnr, icc, n, trials), n, level)

    if shortfall(0) > 0 >= shortfall(1 - fit):
        return float(brentq(shortfall, 0, 1 - fit, xtol=1e-12))
    return math.nan


def people_to_detect(rho: float, power: float = 0.8, level: float = 0.95) -> float:
    """The sample size at which a two-sided test of a correlation has this power, by Fisher's z."""
    return 3 + ((critical_z(level) + NormalDist().inv_cdf(power)) / math.atanh(rho)) ** 2
