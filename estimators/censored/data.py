"""Censored pairs, sorted into the few kinds of term that their likelihood has.

A value is a pair of bounds: equal if it was seen, infinite on the open side of a censored one, and both infinite if
it is missing.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.censored.guess import first_z, rough_margin, stand_in
from rhosim.estimators.correlation import pair_moments
from rhosim.estimators.jit import Floats, jit, jit_inline
from rhosim.estimators.numerics.percentile import percentile

X, Y = 0, 1  # the sides
COUNT, TOTAL, SQUARES = range(3)  # the columns of `seen`
SIGN, SIGNED_VALUE, SIGNED_BOUND = range(3)  # the rows of `one_sided`
SIDE, VALUE, LOW, HIGH = range(4)  # the columns of `between`
X_LOW, X_HIGH, Y_LOW, Y_HIGH, REPEATS = range(5)  # the columns of `boxes`
X_SCALE, X_SHIFT, Y_SCALE, Y_SHIFT, Z = range(5)  # the likelihood's θ; a standard score is scale · value - shift
PARAMETERS = 5
ROUNDING = 1e-15  # values this close, relative to their size, are the same
_RECENT_BOXES = 64
_NARROWEST = 1e-4  # in SDs; a narrower interval is its midpoint to eight digits, and its probability would cancel


class CensoredTerms(NamedTuple):
    """In units that make the first guess of each mean 0 and of each SD 1."""

    seen: Floats  # for each side, the sums of the values that enter as a marginal density
    joint: Floats  # the sums of products of (1, x, y) over the rows with both seen
    one_sided: Floats  # ±(1, value, bound) where one is seen and the other bounded on one side
    between: Floats  # the rows with one seen and the other bounded on both sides
    boxes: Floats  # the distinct rows with neither seen
    rows: int
    both_seen_rows: int
    x_seen_rows: int  # these fill `one_sided` from the front
    y_seen_rows: int  # and these from the back
    first_z: float
    is_identified: bool


@jit
def censor(values: Floats, left: float, right: float) -> tuple[Floats, Floats, Floats]:
    """Censor the given shares at the sample's percentiles. Returns the values as recorded, and their bounds."""
    floor = percentile(values, left) if left > 0 else -math.inf
    ceiling = percentile(values, 1 - right) if right > 0 else math.inf
    recorded, low, high = np.empty(len(values)), np.empty(len(values)), np.empty(len(values))
    for i in range(len(values)):
        value = values[i]
        capped = ceiling if value > ceiling else value
        recorded[i] = floor if value < floor else capped
        low[i] = -math.inf if value < floor else recorded[i]
        high[i] = math.inf if value > ceiling else recorded[i]
    return recorded, low, high


@jit
def varies(low: Floats, high: Floats, other_low: Floats, other_high: Floats) -> bool:
    """Whether the rows that say something of both variables show this one to differ between them."""
    rows = 0
    any_seen = False
    highest_low, lowest_high = -math.inf, math.inf
    for i in range(len(low)):
        if math.isfinite(stand_in(low[i], high[i])) and math.isfinite(stand_in(other_low[i], other_high[i])):
            rows += 1
            any_seen = any_seen or low[i] == high[i]
            highest_low = max(highest_low, low[i])
            lowest_high = min(lowest_high, high[i])
    differs = highest_low - lowest_high > ROUNDING * abs(highest_low)
    return rows >= 3 and (differs or (highest_low == lowest_high and not any_seen))


@jit_inline
def standard(low: float, high: float, centre: float, scale: float) -> tuple[float, float]:
    low = (low - centre) * (1 / scale)
    high = (high - centre) * (1 / scale)
    if high - low < _NARROWEST:
        middle = (low + high) / 2
        return middle, middle
    return low, high


@jit
def terms_of(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> CensoredTerms:
    n = len(x_low)
    if not n == len(x_high) == len(y_low) == len(y_high):
        raise ValueError("the bounds of x and y must have the same length")
    x_margin = rough_margin(x_low, x_high)
    y_margin = rough_margin(y_low, y_high)
    seen = np.zeros((2, 3))
    joint = np.zeros((3, 3))
    one_sided = np.empty((3, n))
    between = np.empty((n, 4))
    boxes = np.empty((n, 5))
    stand_ins = np.empty((2, n))
    both_seen_rows = x_seen_rows = y_seen_rows = between_rows = box_rows = pairs = 0
    for i in range(n):
        x0, x1 = standard(x_low[i], x_high[i], x_margin.centre, x_margin.scale)
        y0, y1 = standard(y_low[i], y_high[i], y_margin.centre, y_margin.scale)
        stand_ins[X, pairs] = stand_in(x0, x1)
        stand_ins[Y, pairs] = stand_in(y0, y1)
        if math.isfinite(stand_ins[X, pairs] + stand_ins[Y, pairs]):
            pairs += 1

        if x0 != x1 and y0 != y1:
            for box in range(box_rows - 1, max(0, box_rows - _RECENT_BOXES) - 1, -1):
                has_same_x = boxes[box, X_LOW] == x0 and boxes[box, X_HIGH] == x1
                if has_same_x and boxes[box, Y_LOW] == y0 and boxes[box, Y_HIGH] == y1:
                    boxes[box, REPEATS] += 1
                    break
            else:
                boxes[box_rows, X_LOW], boxes[box_rows, X_HIGH] = x0, x1
                boxes[box_rows, Y_LOW], boxes[box_rows, Y_HIGH] = y0, y1
                boxes[box_rows, REPEATS] = 1
                box_rows += 1
            continue

        if x0 == x1:
            side, value = X, x0
            low, high = y0, y1
        else:
            side, value = Y, y0
            low, high = x0, x1
        seen[side, COUNT] += 1
        seen[side, TOTAL] += value
        seen[side, SQUARES] += value**2
        if low == high:
            both_seen_rows += 1
            joint[0, 1] += x0
            joint[0, 2] += y0
            joint[1, 1] += x0 * x0
            joint[1, 2] += x0 * y0
            joint[2, 2] += y0 * y0
        elif math.isfinite(high - low):
            between[between_rows, SIDE] = side
            between[between_rows, VALUE] = value
            between[between_rows, LOW] = low
            between[between_rows, HIGH] = high
            between_rows += 1
        elif math.isfinite(low) or math.isfinite(high):
            if side == X:
                place = x_seen_rows
                x_seen_rows += 1
            else:
                place = n - 1 - y_seen_rows
                y_seen_rows += 1
            sign = 1.0 if low == -math.inf else -1.0
            one_sided[SIGN, place] = sign
            one_sided[SIGNED_VALUE, place] = sign * value
            one_sided[SIGNED_BOUND, place] = sign * stand_in(low, high)
    joint[0, 0] = both_seen_rows
    joint[1, 0], joint[2, 0], joint[2, 1] = joint[0, 1], joint[0, 2], joint[1, 2]
    recorded_r, _, _, _, _ = pair_moments(stand_ins[X, :pairs], stand_ins[Y, :pairs])
    return CensoredTerms(
        seen=seen,
        joint=joint,
        one_sided=one_sided,
        between=between[:between_rows].copy(),
        boxes=boxes[:box_rows].copy(),
        rows=n,
        both_seen_rows=both_seen_rows,
        x_seen_rows=x_seen_rows,
        y_seen_rows=y_seen_rows,
        first_z=first_z(recorded_r / (x_margin.shrinkage * y_margin.shrinkage), joint),
        is_identified=varies(x_low, x_high, y_low, y_high) and varies(y_low, y_high, x_low, x_high),
    )
