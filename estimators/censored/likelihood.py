"""The log-likelihood of censored bivariate normal pairs, with its gradient and Hessian.

The parameters are θ = (1/σx, μx/σx, 1/σy, μy/σy, atanh ρ). For a fixed ρ it is concave in the other four
(Olsen, 1978). A row with x seen gives x's density times the conditional density or probability of y. That depends on
θ only through h = (v - ρu) / √(1 - ρ²), where u and v are the standard scores; and h = β · (1, x, y). So such rows
are summed with derivatives in β, and the chain rule is applied once.
"""

import math

import numpy as np

from rhosim.estimators.censored.boxes import add_boxes
from rhosim.estimators.censored.data import (
    COUNT,
    HIGH,
    LOW,
    PARAMETERS,
    SIDE,
    SIGN,
    SIGNED_BOUND,
    SIGNED_VALUE,
    SQUARES,
    TOTAL,
    VALUE,
    X_SCALE,
    X_SHIFT,
    Y_SCALE,
    Y_SHIFT,
    CensoredTerms,
    X,
    Y,
    Z,
)
from rhosim.estimators.jit import Floats, jit, jit_sums
from rhosim.estimators.numerics.likelihoods import register
from rhosim.estimators.numerics.normal import LOG_ROOT_2PI, cdf_parts, log_cdf
from rhosim.estimators.numerics.profile import Point, new_point

Beta = tuple[float, float, float]


@jit
def first_point(terms: CensoredTerms) -> Point:
    """Means of 0 and SDs of 1, which in the terms' units are the first guess."""
    return new_point(terms, (1.0, 0.0, 1.0, 0.0), float(terms.rows))


@jit_sums
def _add_one_sided(ones: Floats, seen: Floats, bounds: Floats, beta: Beta, first: Floats, second: Floats) -> float:
    """The log probability of these rows. Its derivatives in β are added to `first` and `second`."""
    factors = np.empty(len(ones))
    exponents = g0 = g1 = g2 = h00 = h01 = h02 = h11 = h12 = h22 = 0.0
    for i in range(len(ones)):
        a, b, c = ones[i], seen[i], bounds[i]
        h = beta[0] * a + beta[1] * b + beta[2] * c
        factors[i], exponent, slope = cdf_parts(h)
        bend = slope * (h + slope) if h > -1e4 else 1.0
        exponents += exponent
        g0 += slope * a
        g1 += slope * b
        g2 += slope * c
        h00 += bend
        h01 += bend * a * b
        h02 += bend * a * c
        h11 += bend * b * b
        h12 += bend * b * c
        h22 += bend * c * c
    slopes = g0, g1, g2
    bends = (h00, h01, h02), (h01, h11, h12), (h02, h12, h22)
    for j in range(3):
        first[j] += slopes[j]
        for k in range(3):
            second[j, k] -= bends[j][k]
    value = -exponents
    product = 1.0
    for factor in factors:  # one logarithm serves hundreds of rows
        product *= factor
        if product < 1e-200:
            value += math.log(product)
            product = 1.0
    return value + math.log(product)


@jit
def _add_between(seen: float, low: float, high: float, beta: Beta, first: Floats, second: Floats) -> float:
    lower = beta[0] + beta[1] * seen + beta[2] * low
    upper = beta[0] + beta[1] * seen + beta[2] * high
    near, far = (upper, lower) if lower + upper < 0 else (-lower, -upper)
    log_near = log_cdf(near)
    value = log_near + math.log(-math.expm1(log_cdf(far) - log_near))
    down = -math.exp(-lower * lower / 2 - LOG_ROOT_2PI - value)
    up = math.exp(-upper * upper / 2 - LOG_ROOT_2PI - value)
    below, above = (1.0, seen, low), (1.0, seen, high)
    for j in range(3):
        slope = down * below[j] + up * above[j]
        first[j] += slope
        for k in range(3):
            second[j, k] -= lower * down * below[j] * below[k] + upper * up * above[j] * above[k]
            second[j, k] -= slope * (down * below[k] + up * above[k])
    return value


@jit
def _add_rows_with_one_seen(terms: CensoredTerms, side: int, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    joint, one_sided, between = terms.joint, terms.one_sided, terms.between
    if side == X:
        own, own_shift, other, other_shift = X_SCALE, X_SHIFT, Y_SCALE, Y_SHIFT
        rows = slice(0, terms.x_seen_rows)
    else:
        own, own_shift, other, other_shift = Y_SCALE, Y_SHIFT, X_SCALE, X_SHIFT
        rows = slice(terms.rows - terms.y_seen_rows, terms.rows)
    cosh, sinh = math.cosh(theta[Z]), math.sinh(theta[Z])

    # The marginal density of the values seen.
    a, b = theta[own], theta[own_shift]
    count, total, squares = terms.seen[side, COUNT], terms.seen[side, TOTAL], terms.seen[side, SQUARES]
    value: float = count * math.log(a) - (a * a * squares - 2 * a * b * total + count * b * b) / 2
    gradient[own] += count / a - a * squares + b * total
    gradient[own_shift] += a * total - count * b
    hessian[own, own] -= count / (a * a) + squares
    hessian[own_shift, own_shift] -= count
    hessian[own, own_shift] += total
    hessian[own_shift, own] += total

    # The other variable, given those.
    beta = (sinh * b - cosh * theta[other_shift], -sinh * a, cosh * theta[other])
    work = np.zeros((4 + PARAMETERS, 3))
    first, second, jacobian = work[0], work[1:4], work[4:]
    value += _add_one_sided(
        one_sided[SIGN, rows], one_sided[SIGNED_VALUE, rows], one_sided[SIGNED_BOUND, rows], beta, first, second
    )
    for row in range(len(between)):
        if between[row, SIDE] == side:
            value += _add_between(between[row, VALUE], between[row, LOW], between[row, HIGH], beta, first, second)
    if side == X:  # the rows with both seen enter once, as y given x
        for j in range(3):
            for k in range(3):
                value -= beta[j] * joint[j, k] * beta[k] / 2
                first[j] -= joint[j, k] * beta[k]
                second[j, k] -= joint[j, k]
        value += terms.both_seen_rows * math.log(theta[other] * cosh)
        gradient[other] += terms.both_seen_rows / theta[other]
        hessian[other, other] -= terms.both_seen_rows / theta[other] ** 2
        gradient[Z] += terms.both_seen_rows * sinh / cosh
        hessian[Z, Z] += terms.both_seen_rows / cosh**2

    # Each linear parameter moves one element of β, by `weight`, which z in turn moves by `turn`.
    moves = (
        (own, 1, -sinh, -cosh),
        (own_shift, 0, sinh, cosh),
        (other, 2, cosh, sinh),
        (other_shift, 0, -cosh, -sinh),
    )
    for parameter, element, weight, turn in moves:
        jacobian[parameter, element] = weight
        jacobian[Z, element] += turn * theta[parameter]
        hessian[parameter, Z] += turn * first[element]
        hessian[Z, parameter] += turn * first[element]
    for j in range(3):
        hessian[Z, Z] += beta[j] * first[j]
        for p in range(PARAMETERS):
            gradient[p] += jacobian[p, j] * first[j]
            bend = jacobian[p, 0] * second[0, j] + jacobian[p, 1] * second[1, j] + jacobian[p, 2] * second[2, j]
            for q in range(PARAMETERS):
                hessian[p, q] += bend * jacobian[q, j]
    return value


@jit
def log_likelihood(terms: CensoredTerms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    """Up to a constant. Fills `gradient` and `hessian`."""
    if not (theta[X_SCALE] > 0 and theta[Y_SCALE] > 0):
        return math.nan
    gradient[:], hessian[:] = 0.0, 0.0
    value = 0.0
    for side in (X, Y):
        value += _add_rows_with_one_seen(terms, side, theta, gradient, hessian)
    return value + add_boxes(terms.boxes, theta, gradient, hessian)


register(CensoredTerms, log_likelihood, nuisance_count=PARAMETERS - 1)
