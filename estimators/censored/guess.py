"""First guesses of the means, SDs and correlation of censored pairs."""

import math
from typing import NamedTuple

from rhosim.estimators.jit import Floats, jit, jit_inline


class RoughMargin(NamedTuple):
    centre: float
    scale: float
    shrinkage: float  # the factor by which censoring shrinks a correlation


@jit_inline
def stand_in(low: float, high: float) -> float:
    """One number for a pair of bounds: the limit, or the midpoint. It is infinite for a missing value."""
    if low == -math.inf:
        return high
    if high == math.inf:
        return low
    return low + (high - low) / 2


@jit
def _reach(low: Floats, high: Floats) -> tuple[float, float]:
    """A range well beyond the values that are bounded on both sides, so that a remote limit cannot spoil the guess."""
    lowest, highest = math.inf, -math.inf
    for i in range(len(low)):
        is_bounded = high[i] - low[i] < math.inf
        lowest = min(lowest, low[i] if is_bounded else lowest)
        highest = max(highest, high[i] if is_bounded else highest)
    margin = 5 * (highest - lowest)
    if margin > 0:
        return lowest - margin, highest + margin
    return -math.inf, math.inf


@jit
def _is_yes_or_no(low: Floats, high: Floats) -> bool:
    """Of values that are all censored: whether every limit on the left is at or below every limit on the right."""
    left, right = -math.inf, math.inf
    for i in range(len(low)):
        if math.isfinite(high[i]):
            left = max(left, high[i])
        elif math.isfinite(low[i]):
            right = min(right, low[i])
    return left <= right


@jit
def rough_margin(low: Floats, high: Floats) -> RoughMargin:
    """A first mean and SD, as if the censored shares had one limit each."""
    count = left = right = origin = total = squares = 0.0
    lowest, highest = _reach(low, high)
    for i in range(len(low)):
        if not low[i] <= high[i]:
            raise ValueError("each value needs a lower bound that is at most its upper bound, and neither may be NaN")
        value = stand_in(low[i], high[i])
        if math.isfinite(value):
            value = min(highest, max(lowest, value))
            if count == 0:
                origin = value
            count += 1
            total += value - origin
            squares += (value - origin) ** 2
            left += 1.0 if low[i] == -math.inf else 0.0
            right += 1.0 if high[i] == math.inf else 0.0
    mean = origin + total / count
    spread = math.sqrt(max(0.0, squares / count - (total / count) ** 2))
    if left + right == count and _is_yes_or_no(low, high):
        spread *= 1e12  # the likelihood then rises with the SD for ever, towards that of a single limit
    if not spread > 0:
        return RoughMargin(mean, max(abs(origin), 1.0), 1.0)
    if left + right > 0.98 * count:
        return RoughMargin(mean, spread, 1.0)

    seen = 1 - (left + right) / count
    first, second = 0.0, seen  # the moments of a standard normal variable that is censored as this one is
    for sign, share in ((1.0, left / count), (-1.0, right / count)):
        if share > 0:
            limit = 4.91 * (share**0.14 - (1 - share) ** 0.14)  # nearly the normal quantile
            height = math.exp(-limit * limit / 2) / math.sqrt(2 * math.pi)
            first += sign * (share * limit + height)
            second += limit * (share * limit + height)
    shrunk = math.sqrt(max(second - first * first, 1e-3))
    return RoughMargin(mean - first * spread / shrunk, spread / shrunk, seen / shrunk)


@jit
def first_z(rough_r: float, joint: Floats) -> float:
    """Fisher's z from the recorded values, or from the rows seen in full where those lie close to a line."""
    count, sum_x, sum_y = joint[0, 0], joint[0, 1], joint[0, 2]
    sxx = joint[1, 1] - sum_x**2 / count
    syy = joint[2, 2] - sum_y**2 / count
    sxy = joint[1, 2] - sum_x * sum_y / count
    seen_r = sxy / math.sqrt(sxx * syy)
    if count >= 10 and abs(seen_r) > 0.8:
        return math.atanh(max(-0.9999, min(0.9999, seen_r)))
    if math.isfinite(rough_r):
        return math.atanh(max(-0.85, min(0.85, rough_r)))
    return 0.0
