"""Four tests of the indirect effect a · b, where m = a x + error and y = b m + error."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

import rhosim

Values = NDArray[np.float64]


@rhosim.model(jit=True)
def mediated(rng: np.random.Generator, a: float, b: float, n: int) -> dict[str, Values | float]:
    x = rng.standard_normal(n)
    m = a * x + rng.standard_normal(n)
    return {"x": x, "m": m, "y": b * m + rng.standard_normal(n), "truth": a * b}


def paths(x: Values, m: Values, y: Values, counts: Values) -> tuple[float, float, float, float]:
    """a and b with their standard errors, where each row is taken so many times."""
    n = len(x)
    sx = sm = sy = xx = xm = xy = mm = my = yy = 0.0
    for i in range(n):
        wx, wm, wy = counts[i] * x[i], counts[i] * m[i], counts[i] * y[i]
        sx, sm, sy = sx + wx, sm + wm, sy + wy
        xx, xm, xy = xx + wx * x[i], xm + wx * m[i], xy + wx * y[i]
        mm, my, yy = mm + wm * m[i], my + wm * y[i], yy + wy * y[i]
    xx, xm, xy = xx - sx * sx / n, xm - sx * sm / n, xy - sx * sy / n
    mm, my, yy = mm - sm * sm / n - xm * xm / xx, my - sm * sy / n - xm * xy / xx, yy - sy * sy / n - xy * xy / xx
    return xm / xx, np.sqrt(mm / (n - 2) / xx), my / mm, np.sqrt((yy - my * my / mm) / (n - 3) / mm)


@rhosim.estimator(jit=True)
def joint(x: Values, m: Values, y: Values) -> rhosim.Estimate:
    a, se_a, b, se_b = paths(x, m, y, np.ones(len(x)))
    tails = special.stdtr(len(x) - 2, -abs(a / se_a)), special.stdtr(len(x) - 3, -abs(b / se_b))
    return rhosim.Estimate(a * b, p_value=2 * max(tails))


@rhosim.estimator(jit=True)
def sobel(x: Values, m: Values, y: Values) -> rhosim.Estimate:
    a, se_a, b, se_b = paths(x, m, y, np.ones(len(x)))
    se = np.hypot(a * se_b, b * se_a)
    return rhosim.Estimate(a * b, se, p_value=2 * special.ndtr(-abs(a * b / se)))


@rhosim.estimator(jit=True)
def bootstrap(
    rng: np.random.Generator,
    x: Values,
    m: Values,
    y: Values,
    level: float,
    corrected: bool = False,
    resamples: int = 1000,
) -> rhosim.Estimate:
    """The percentile interval, or with `corrected` the bias-corrected one."""
    n = len(x)
    counts, products = np.ones(n), np.empty(resamples)
    a, _, b, _ = paths(x, m, y, counts)
    for resample in range(resamples):
        counts[:] = 0
        for _ in range(n):
            counts[int(rng.random() * n)] += 1
        found = paths(x, m, y, counts)
        products[resample] = found[0] * found[2]
    shift = 2 * special.ndtri(np.mean(products < a * b)) if corrected else 0.0
    z = special.ndtri(0.5 + level / 2)
    low, high = np.quantile(products, special.ndtr(np.array([shift - z, shift + z])))
    return rhosim.Estimate(a * b, ci_low=low, ci_high=high)
