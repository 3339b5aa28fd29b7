"""The log-likelihood of censored bivariate normal pairs, with its gradient and Hessian.

The parameters are θ = (1/σx, μx/σx, 1/σy, μy/σy, atanh ρ). For a fixed ρ it is concave in the other four
(Olsen, 1978). A row with x seen gives x's density times the conditional density or probability of y. That depends on
θ only through h = (v - ρu) / √(1 - ρ²), where u and v are the standard scores; and h = β · (1, x, y). So such rows
are summed with derivatives in β, and the chain rule is applied once.
"""

import math

import numpy as np

from rhosim.estimators.censored.data import X_SEEN_ROWS, Y_SEEN_ROWS, Terms
from rhosim.estimators.jit import Floats, jit, jit_inline, jit_sums
from rhosim.estimators.numerics.normal import LOG_ROOT_2PI, cdf_parts, log_bivariate_cdf, log_cdf

Beta = tuple[float, float, float]
Z = 4
_FAR = 1e3  # a standard score that stands for infinity


@jit_sums
def _add_one_sided(ones: Floats, seen: Floats, bounds: Floats, beta: Beta, first: Floats, second: Floats) -> float:
    factors = np.empty(len(ones))
    exponents = g0 = g1 = g2 = h00 = h01 = h02 = h11 = h12 = h22 = 0.0
    for i in range(len(ones)):
        a, b, c = ones[i], seen[i], bounds[i]
        h = beta[0] * a + beta[1] * b + beta[2] * c
        factors[i], exponent, slope = cdf_parts(h)
        bend = slope * (h + slope) if h > -1e4 else 1.0
        exponents, g0, g1, g2 = exponents + exponent, g0 + slope * a, g1 + slope * b, g2 + slope * c
        h00, h01, h02 = h00 + bend, h01 + bend * a * b, h02 + bend * a * c
        h11, h12, h22 = h11 + bend * b * b, h12 + bend * b * c, h22 + bend * c * c
    for j, (slope, bends) in enumerate(((g0, (h00, h01, h02)), (g1, (h01, h11, h12)), (g2, (h02, h12, h22)))):
        first[j] += slope
        for k in range(3):
            second[j, k] -= bends[k]
    value, product = -exponents, 1.0
    for factor in factors:  # one logarithm serves hundreds of rows
        product *= factor
        if product < 1e-200:
            value, product = value + math.log(product), 1.0
    return value + math.log(product)


@jit
def _add_between(seen: float, low: float, high: float, beta: Beta, first: Floats, second: Floats) -> float:
    lower, upper = beta[0] + beta[1] * seen + beta[2] * low, beta[0] + beta[1] * seen + beta[2] * high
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
def _add_rows_with_one_seen(terms: Terms, side: int, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    seen, joint, one_sided, between, _, facts = terms
    own, other, cosh, sinh = 2 * side, 2 - 2 * side, math.cosh(theta[Z]), math.sinh(theta[Z])
    a, b, count, total, squares = theta[own], theta[own + 1], seen[side, 0], seen[side, 1], seen[side, 2]
    value: float = count * math.log(a) - (a * a * squares - 2 * a * b * total + count * b * b) / 2
    gradient[own] += count / a - a * squares + b * total
    gradient[own + 1] += a * total - count * b
    hessian[own, own] -= count / (a * a) + squares
    hessian[own + 1, own + 1] -= count
    hessian[own, own + 1] += total
    hessian[own + 1, own] += total

    beta = (sinh * b - cosh * theta[other + 1], -sinh * a, cosh * theta[other])
    work = np.zeros((9, 3))
    first, second, jacobian = work[0], work[1:4], work[4:]
    start = one_sided.shape[1] - int(facts[Y_SEEN_ROWS]) if side else 0
    rows = slice(start, start + int(facts[Y_SEEN_ROWS if side else X_SEEN_ROWS]))
    value += _add_one_sided(one_sided[0, rows], one_sided[1, rows], one_sided[2, rows], beta, first, second)
    for row in range(len(between)):
        if between[row, 0] == side:
            value += _add_between(between[row, 1], between[row, 2], between[row, 3], beta, first, second)
    if side == 0:
        for j in range(3):
            for k in range(3):
                value -= beta[j] * joint[j, k] * beta[k] / 2
                first[j] -= joint[j, k] * beta[k]
                second[j, k] -= joint[j, k]
        value += joint[0, 0] * math.log(theta[other] * cosh)
        gradient[other] += joint[0, 0] / theta[other]
        hessian[other, other] -= joint[0, 0] / theta[other] ** 2
        gradient[Z] += joint[0, 0] * sinh / cosh
        hessian[Z, Z] += joint[0, 0] / cosh**2

    # Each linear parameter moves one element of β, by `weight`, which z in turn moves by `turn`.
    moves = (own, 1, -sinh, -cosh), (own + 1, 0, sinh, cosh), (other, 2, cosh, sinh), (other + 1, 0, -cosh, -sinh)
    for parameter, element, weight, turn in moves:
        jacobian[parameter, element] = weight
        jacobian[Z, element] += turn * theta[parameter]
        hessian[parameter, Z] += turn * first[element]
        hessian[Z, parameter] += turn * first[element]
    for j in range(3):
        hessian[Z, Z] += beta[j] * first[j]
        for p in range(5):
            gradient[p] += jacobian[p, j] * first[j]
            bend = jacobian[p, 0] * second[0, j] + jacobian[p, 1] * second[1, j] + jacobian[p, 2] * second[2, j]
            for q in range(5):
                hessian[p, q] += bend * jacobian[q, j]
    return value


@jit_inline
def _corners(low: float, high: float, pull: float) -> tuple[float, float, float]:
    """A sign that turns the range into a lower tail, or puts its likelier end on top; then its top and bottom."""
    upright = low == -math.inf or (high != math.inf and pull <= 0)
    return (1.0, high, low) if upright else (-1.0, low, high)


@jit
def _add_box(box: Floats, theta: Floats, gradient: Floats, hessian: Floats, work: Floats) -> float:
    """A rectangle's probability is a signed sum over its corners. Turning it well keeps the sum from cancelling."""
    cosh, sinh = math.cosh(theta[Z]), math.sinh(theta[Z])
    middle_u = theta[0] * (box[1] if box[0] == -math.inf else box[0] if box[1] == math.inf else (box[0] + box[1]) / 2)
    middle_v = theta[2] * (box[3] if box[2] == -math.inf else box[2] if box[3] == math.inf else (box[2] + box[3]) / 2)
    middle_u = middle_u - theta[1] if math.isfinite(middle_u) else 0.0
    middle_v = middle_v - theta[3] if math.isfinite(middle_v) else 0.0
    sign_x, x_top, x_bottom = _corners(box[0], box[1], cosh * middle_u - sinh * middle_v)
    sign_y, y_top, y_bottom = _corners(box[2], box[3], cosh * middle_v - sinh * middle_u)
    sinh *= sign_x * sign_y
    rho, top, probability = sinh / cosh, 0.0, 0.0
    work[:] = 0.0
    first, second = work[5], work[:5]
    for corner in range(4):
        x, y = x_bottom if corner & 1 else x_top, y_bottom if corner & 2 else y_top
        if (corner & 1 and math.isinf(x)) or (corner & 2 and math.isinf(y)):
            continue
        u, x = (sign_x * (theta[0] * x - theta[1]), x) if math.isfinite(x) else (_FAR, 0.0)
        v, y = (sign_y * (theta[2] * y - theta[3]), y) if math.isfinite(y) else (_FAR, 0.0)
        log_corner = log_bivariate_cdf(u, v, rho, 1 / cosh)
        top, sign = top if corner else log_corner, -1.0 if corner in (1, 2) else 1.0
        probability += sign * math.exp(log_corner - top)
        p, q = cosh * u - sinh * v, cosh * v - sinh * u
        by_u = sign * math.exp(log_cdf(q) - u * u / 2 - LOG_ROOT_2PI - top)
        by_v = sign * math.exp(log_cdf(p) - v * v / 2 - LOG_ROOT_2PI - top)
        density = sign * math.exp(-(u * u + q * q) / 2 - 2 * LOG_ROOT_2PI - top)
        slopes = by_u, by_v, density / cosh
        bends = (
            (-u * by_u - sinh * density, cosh * density, -p * density),
            (cosh * density, -v * by_v - sinh * density, -q * density),
            (-p * density, -q * density, (p * q - rho) * density / cosh),
        )
        inner = sign_x * x, -sign_x, sign_y * y, -sign_y, sign_x * sign_y  # of u, u, v, v and z by each parameter
        for j in range(5):
            first[j] += slopes[j // 2] * inner[j]
            for k in range(5):
                second[j, k] += bends[j // 2][k // 2] * inner[j] * inner[k]
    count, inverse = box[4], 1 / probability
    for j in range(5):
        gradient[j] += count * first[j] * inverse
        for k in range(5):
            hessian[j, k] += count * (second[j, k] - first[j] * first[k] * inverse) * inverse
    return float(count * (top + math.log(probability)))


@jit
def log_likelihood(terms: Terms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    """Up to a constant. Fills `gradient` and `hessian`."""
    if not (theta[0] > 0 and theta[2] > 0):
        return math.nan
    gradient[:], hessian[:] = 0.0, 0.0
    value, boxes, work = 0.0, terms[4], np.empty((6, 5))
    for side in range(2):
        value += _add_rows_with_one_seen(terms, side, theta, gradient, hessian)
    for box in range(len(boxes)):
        value += _add_box(boxes[box], theta, gradient, hessian, work)
    return value
