"""Censored pairs, sorted into the few kinds of term that their likelihood has.

A value is a pair of bounds: equal if it was seen, infinite on the open side of a censored one, and both infinite if
it is missing.
"""

import math

import numpy as np

from rhosim.estimators.correlation import pair_moments
from rhosim.estimators.jit import Floats, jit, jit_inline

# seen:      for x and for y, the count, sum and sum of squares of the values that enter as a marginal density
# joint:     the sums of products of (1, x, y) over the rows with both seen
# one_sided: for rows with one value seen and one bounded on one side, ±(1, seen, bound); those with x seen
#            fill it from the front, and those with y seen from the back
# between:   for rows with one value seen and one bounded on both sides: which is seen, its value and the bounds
# boxes:     for rows with neither seen: the four bounds, and how many rows have them
# facts:     indexed by the names below
Terms = tuple[Floats, Floats, Floats, Floats, Floats, Floats]
X_SEEN_ROWS, Y_SEEN_ROWS, FIRST_GUESS, IS_IDENTIFIED = range(4)
ROUNDING = 1e-15  # values this close, relative to their size, are the same
_RECENT_BOXES = 64
_NARROWEST = 1e-4  # in SDs; a narrower interval is its midpoint to eight digits, and its probability would cancel


@jit
def censor(values: Floats, left: float, right: float) -> tuple[Floats, Floats, Floats]:
    """Censor the given shares at the sample's percentiles. Returns the values as recorded, and their bounds."""
    floor = _percentile(values, left) if left > 0 else -math.inf
    ceiling = _percentile(values, 1 - right) if right > 0 else math.inf
    recorded, low, high = np.empty(len(values)), np.empty(len(values)), np.empty(len(values))
    for i in range(len(values)):
        recorded[i] = floor if values[i] < floor else ceiling if values[i] > ceiling else values[i]
        low[i] = -math.inf if values[i] < floor else recorded[i]
        high[i] = math.inf if values[i] > ceiling else recorded[i]
    return recorded, low, high


@jit
def _percentile(values: Floats, share: float) -> float:
    """As NumPy's and R's default. A selection without branches: Numba's own takes several times as long."""
    position = share * (len(values) - 1)
    rank, pool, spare, size = int(position), values.copy(), np.empty(len(values)), len(values)
    following = math.inf  # the least value known to lie beyond the pool
    while True:
        pivot, below, above = pool[size // 2], 0, 0
        for i in range(size):
            value = pool[i]
            pool[below], spare[above] = value, value
            below, above = below + (value < pivot), above + (value > pivot)
        if rank < below:
            size, following = below, pivot
        elif rank >= size - above:
            pool, spare, rank, size = spare, pool, rank - (size - above), above
        else:
            for i in range(above):
                following = min(following, spare[i])
            following = pivot if rank + 1 < size - above or math.isinf(following) else following
            return float(pivot + (position - int(position)) * (following - pivot))


@jit_inline
def _stand_in(low: float, high: float) -> float:
    return high if low == -math.inf else low if high == math.inf else low + (high - low) / 2


@jit
def _reach(low: Floats, high: Floats) -> tuple[float, float]:
    """A range well beyond the values that are bounded on both sides, so that a remote limit cannot spoil the guess."""
    lowest, highest = math.inf, -math.inf
    for i in range(len(low)):
        is_bounded = high[i] - low[i] < math.inf
        lowest, highest = (
            min(lowest, low[i] if is_bounded else lowest),
            max(highest, high[i] if is_bounded else highest),
        )
    margin = 5 * (highest - lowest)
    return (lowest - margin, highest + margin) if margin > 0 else (-math.inf, math.inf)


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


@jit_inline
def _standard(low: float, high: float, centre: float, scale: float) -> tuple[float, float]:
    low, high = (low - centre) * (1 / scale), (high - centre) * (1 / scale)
    return ((low + high) / 2, (low + high) / 2) if high - low < _NARROWEST else (low, high)


@jit
def _rough_margin(low: Floats, high: Floats) -> tuple[float, float, float]:
    """A first mean and SD, as if the censored shares had one limit each; and how censoring shrinks a correlation."""
    count = left = right = origin = total = squares = 0.0
    lowest, highest = _reach(low, high)
    for i in range(len(low)):
        if not low[i] <= high[i]:
            raise ValueError("each value needs a lower bound that is at most its upper bound, and neither may be NaN")
        value = _stand_in(low[i], high[i])
        if math.isfinite(value):
            value = min(highest, max(lowest, value))
            origin = origin if count else value
            count, total, squares = count + 1, total + (value - origin), squares + (value - origin) ** 2
            left, right = left + (low[i] == -math.inf), right + (high[i] == math.inf)
    spread = math.sqrt(max(0.0, squares / count - (total / count) ** 2))
    if left + right == count and _is_yes_or_no(low, high):
        spread *= 1e12  # the likelihood then rises with the SD for ever, towards that of a single limit
    if not spread > 0 or left + right > 0.98 * count:
        return origin + total / count, spread if spread > 0 else max(abs(origin), 1.0), 1.0
    first, second, seen = 0.0, 1 - (left + right) / count, 1 - (left + right) / count
    for sign, share in ((1.0, left / count), (-1.0, right / count)):
        if share > 0:
            limit = 4.91 * (share**0.14 - (1 - share) ** 0.14)  # nearly the normal quantile
            height = math.exp(-limit * limit / 2) / math.sqrt(2 * math.pi)
            first, second = first + sign * (share * limit + height), second + limit * (share * limit + height)
    shrunk = math.sqrt(max(second - first * first, 1e-3))
    return origin + total / count - first * spread / shrunk, spread / shrunk, seen / shrunk


@jit
def varies(low: Floats, high: Floats, other_low: Floats, other_high: Floats) -> bool:
    """Whether the rows that say something of both variables show this one to differ between them."""
    rows, any_seen, highest_low, lowest_high = 0, False, -math.inf, math.inf
    for i in range(len(low)):
        if math.isfinite(_stand_in(low[i], high[i])) and math.isfinite(_stand_in(other_low[i], other_high[i])):
            rows, any_seen = rows + 1, any_seen or low[i] == high[i]
            highest_low, lowest_high = max(highest_low, low[i]), min(lowest_high, high[i])
    differs = highest_low - lowest_high > ROUNDING * abs(highest_low)
    return rows >= 3 and (differs or (highest_low == lowest_high and not any_seen))


@jit
def terms_of(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> Terms:
    """The terms, in units that make the first guess of each mean 0 and of each SD 1."""
    n = len(x_low)
    if not n == len(x_high) == len(y_low) == len(y_high):
        raise ValueError("the bounds of x and y must have the same length")
    (centre_x, scale_x, shrink_x), (centre_y, scale_y, shrink_y) = (
        _rough_margin(x_low, x_high),
        _rough_margin(y_low, y_high),
    )
    seen, joint, one_sided = np.zeros((2, 3)), np.zeros((3, 3)), np.empty((3, n))
    between, boxes, stand_ins = np.empty((n, 4)), np.empty((n, 5)), np.empty((2, n))
    x_rows = y_rows = between_rows = box_rows = pairs = 0
    for i in range(n):
        x0, x1 = _standard(x_low[i], x_high[i], centre_x, scale_x)
        y0, y1 = _standard(y_low[i], y_high[i], centre_y, scale_y)
        stand_ins[0, pairs], stand_ins[1, pairs] = _stand_in(x0, x1), _stand_in(y0, y1)
        pairs += math.isfinite(stand_ins[0, pairs] + stand_ins[1, pairs])
        if x0 != x1 and y0 != y1:
            for box in range(box_rows - 1, max(0, box_rows - _RECENT_BOXES) - 1, -1):
                if boxes[box, 0] == x0 and boxes[box, 1] == x1 and boxes[box, 2] == y0 and boxes[box, 3] == y1:
                    boxes[box, 4] += 1
                    break
            else:
                boxes[box_rows, 0], boxes[box_rows, 1], boxes[box_rows, 2], boxes[box_rows, 3] = x0, x1, y0, y1
                boxes[box_rows, 4], box_rows = 1, box_rows + 1
            continue
        side, value, low, high = (0, x0, y0, y1) if x0 == x1 else (1, y0, x0, x1)
        seen[side, 0], seen[side, 1], seen[side, 2] = seen[side, 0] + 1, seen[side, 1] + value, seen[side, 2] + value**2
        if low == high:
            joint[0, 0], joint[0, 1], joint[0, 2] = joint[0, 0] + 1, joint[0, 1] + x0, joint[0, 2] + y0
            joint[1, 1], joint[1, 2], joint[2, 2] = joint[1, 1] + x0 * x0, joint[1, 2] + x0 * y0, joint[2, 2] + y0 * y0
        elif math.isfinite(high - low):
            between[between_rows, 0], between[between_rows, 1] = side, value
            between[between_rows, 2], between[between_rows, 3], between_rows = low, high, between_rows + 1
        elif math.isfinite(low) or math.isfinite(high):
            sign, row = 1.0 if low == -math.inf else -1.0, n - 1 - y_rows if side else x_rows
            one_sided[0, row], one_sided[1, row], one_sided[2, row] = sign, sign * value, sign * _stand_in(low, high)
            x_rows, y_rows = x_rows + 1 - side, y_rows + side
    joint[1, 0], joint[2, 0], joint[2, 1] = joint[0, 1], joint[0, 2], joint[1, 2]
    recorded = pair_moments(stand_ins[0, :pairs], stand_ins[1, :pairs])[0]
    identified = varies(x_low, x_high, y_low, y_high) and varies(y_low, y_high, x_low, x_high)
    guess = _first_guess(recorded / (shrink_x * shrink_y), joint)
    facts = np.array((float(x_rows), float(y_rows), guess, 1.0 * identified))
    return seen, joint, one_sided, between[:between_rows].copy(), boxes[:box_rows].copy(), facts


@jit
def _first_guess(rough: float, joint: Floats) -> float:
    """Fisher's z from the recorded values, or from the rows seen in full where those lie close to a line."""
    count = joint[0, 0]
    sxx, syy = joint[1, 1] - joint[0, 1] ** 2 / count, joint[2, 2] - joint[0, 2] ** 2 / count
    seen = (joint[1, 2] - joint[0, 1] * joint[0, 2] / count) / math.sqrt(sxx * syy)
    if count >= 10 and abs(seen) > 0.8:
        return math.atanh(max(-0.9999, min(0.9999, seen)))
    return math.atanh(max(-0.85, min(0.85, rough))) if math.isfinite(rough) else 0.0
