"""The part of the censored likelihood that comes from rows with neither value seen, each of which is a rectangle."""

import math

import numpy as np

from rhosim.estimators.censored.data import (
    PARAMETERS,
    REPEATS,
    X_HIGH,
    X_LOW,
    X_SCALE,
    X_SHIFT,
    Y_HIGH,
    Y_LOW,
    Y_SCALE,
    Y_SHIFT,
    X,
    Y,
    Z,
)
from rhosim.estimators.jit import Floats, jit, jit_inline
from rhosim.estimators.numerics.normal import LOG_ROOT_2PI, log_bivariate_cdf, log_cdf
from rhosim.estimators.numerics.symmetric import Pair

Corner = tuple[float, float, float, float, float, float, float]
_PROBABILITY, _FIRST, _SECOND = 0, 1, 1 + PARAMETERS  # where `sums` has a probability and its derivatives
SUMS = _SECOND + PARAMETERS**2
_FAR = 1e3  # a standard score that stands for infinity
_CANCELS = 1e-4  # a cell that is a smaller share of its quadrant has lost too many digits


@jit_inline
def _corners(low: float, high: float, pull: float) -> tuple[float, float, float]:
    """A sign that turns the range into a lower tail, or puts its likelier end on top; then its top and bottom."""
    upright = low == -math.inf or (high != math.inf and pull <= 0)
    return (1.0, high, low) if upright else (-1.0, low, high)


@jit_inline
def _middle_score(low: float, high: float, scale: float, shift: float) -> float:
    """The standard score of a range's limit or midpoint, and 0 for a missing value."""
    if low == -math.inf:
        middle = high
    elif high == math.inf:
        middle = low
    else:
        middle = (low + high) / 2
    scaled = scale * middle
    return scaled - shift if math.isfinite(scaled) else 0.0


@jit_inline
def _corner(x: float, y: float, signs: Pair, theta: Floats, cosh: float, sinh: float) -> Corner:
    """The log probability of the quadrant below (x, y), once each axis is turned by its sign; and what it is of."""
    u = signs[X] * (theta[X_SCALE] * x - theta[X_SHIFT])
    v = signs[Y] * (theta[Y_SCALE] * y - theta[Y_SHIFT])
    if not math.isfinite(x):
        u, x = _FAR, 0.0
    if not math.isfinite(y):
        v, y = _FAR, 0.0
    sinh *= signs[X] * signs[Y]
    log_corner = log_cdf(min(u, v)) if max(u, v) == _FAR else log_bivariate_cdf(u, v, sinh / cosh, 1 / cosh)
    return log_corner, x, y, u, v, cosh, sinh


@jit
def _add_corner(corner: Corner, signs: Pair, sign: float, unit: float, sums: Floats) -> None:
    """Add a quadrant's probability and its derivatives to `sums`, times `sign` and in units of exp(`unit`)."""
    log_corner, x, y, u, v, cosh, sinh = corner
    p, q = cosh * u - sinh * v, cosh * v - sinh * u
    by_u = sign * math.exp(log_cdf(q) - u * u / 2 - LOG_ROOT_2PI - unit) if u != _FAR else 0.0
    by_v = sign * math.exp(log_cdf(p) - v * v / 2 - LOG_ROOT_2PI - unit) if v != _FAR else 0.0
    density = sign * math.exp(-(u * u + q * q) / 2 - 2 * LOG_ROOT_2PI - unit) if max(u, v) != _FAR else 0.0
    slopes = by_u, by_v, density / cosh
    bends = (
        (-u * by_u - sinh * density, cosh * density, -p * density),
        (cosh * density, -v * by_v - sinh * density, -q * density),
        (-p * density, -q * density, (p * q - sinh / cosh) * density / cosh),
    )
    # Of u, u, v, v and z by each parameter.
    inner = signs[X] * x, -signs[X], signs[Y] * y, -signs[Y], signs[X] * signs[Y]
    sums[_PROBABILITY] += sign * math.exp(log_corner - unit)
    for j in range(PARAMETERS):
        sums[_FIRST + j] += slopes[j // 2] * inner[j]
        for k in range(PARAMETERS):
            sums[_SECOND + j * PARAMETERS + k] += bends[j // 2][k // 2] * inner[j] * inner[k]


@jit_inline
def _add_logarithm(sums: Floats, count: float, gradient: Floats, hessian: Floats) -> float:
    """From a box's probability and its derivatives to those of its logarithm, for `count` rows."""
    inverse = 1 / sums[_PROBABILITY]
    for j in range(PARAMETERS):
        slope = sums[_FIRST + j] * inverse
        gradient[j] += count * slope
        for k in range(PARAMETERS):
            hessian[j, k] += count * (sums[_SECOND + j * PARAMETERS + k] - slope * sums[_FIRST + k]) * inverse
    return count * math.log(sums[_PROBABILITY])


@jit
def add_box(box: Floats, theta: Floats, gradient: Floats, hessian: Floats, sums: Floats) -> float:
    """A rectangle's probability is a signed sum over its corners. Turning it well keeps the sum from cancelling."""
    cosh, sinh = math.cosh(theta[Z]), math.sinh(theta[Z])
    middle_u = _middle_score(box[X_LOW], box[X_HIGH], theta[X_SCALE], theta[X_SHIFT])
    middle_v = _middle_score(box[Y_LOW], box[Y_HIGH], theta[Y_SCALE], theta[Y_SHIFT])
    sign_x, x_top, x_bottom = _corners(box[X_LOW], box[X_HIGH], cosh * middle_u - sinh * middle_v)
    sign_y, y_top, y_bottom = _corners(box[Y_LOW], box[Y_HIGH], cosh * middle_v - sinh * middle_u)
    top = 0.0  # the log probability of the top corner, which is the unit of `sums`
    sums[:] = 0.0
    for is_x_bottom, is_y_bottom in ((False, False), (True, False), (False, True), (True, True)):
        x = x_bottom if is_x_bottom else x_top
        y = y_bottom if is_y_bottom else y_top
        if (is_x_bottom and math.isinf(x)) or (is_y_bottom and math.isinf(y)):
            continue
        corner = _corner(x, y, (sign_x, sign_y), theta, cosh, sinh)
        if not (is_x_bottom or is_y_bottom):
            top = corner[0]
        _add_corner(corner, (sign_x, sign_y), 1.0 if is_x_bottom == is_y_bottom else -1.0, top, sums)
    return float(box[REPEATS] * top + _add_logarithm(sums, box[REPEATS], gradient, hessian))


@jit_inline
def _place(cuts: Floats, side: int, end: float) -> int:
    place = 0
    while cuts[side, place] < end:
        place += 1
    return place


@jit
def add_table(boxes: Floats, cuts: Floats, theta: Floats, gradient: Floats, hessian: Floats, sums: Floats) -> float:
    """The cells of a table share their corners, so each is computed once."""
    cosh, sinh = math.cosh(theta[Z]), math.sinh(theta[Z])
    upright = 1.0, 1.0
    x_ends, y_ends = _place(cuts, X, math.inf) + 1, _place(cuts, Y, math.inf) + 1
    corners = np.zeros((x_ends, y_ends, SUMS))
    for i in range(1, x_ends):
        for j in range(1, y_ends):
            _add_corner(_corner(cuts[X, i], cuts[Y, j], upright, theta, cosh, sinh), upright, 1.0, 0.0, corners[i, j])
    value = 0.0
    for box in range(len(boxes)):
        left, right = _place(cuts, X, boxes[box, X_LOW]), _place(cuts, X, boxes[box, X_HIGH])
        bottom, top = _place(cuts, Y, boxes[box, Y_LOW]), _place(cuts, Y, boxes[box, Y_HIGH])
        for k in range(SUMS):
            sums[k] = (
                corners[right, top, k] - corners[left, top, k] - corners[right, bottom, k] + corners[left, bottom, k]
            )
        if sums[_PROBABILITY] > _CANCELS * corners[right, top, _PROBABILITY] + 1e-100:
            value += _add_logarithm(sums, boxes[box, REPEATS], gradient, hessian)
        else:
            value += add_box(boxes[box], theta, gradient, hessian, sums)
    return value
