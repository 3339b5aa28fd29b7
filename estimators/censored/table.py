"""Two variables of a few levels each, counted into a table before their likelihood is formed."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtr

from rhosim.estimators.censored.data import REPEATS, X_HIGH, X_LOW, Y_HIGH, Y_LOW, CensoredTerms, varies
from rhosim.estimators.jit import Floats, Integers, jit

_MOST_LEVELS = 30


class Levels(NamedTuple):
    """A variable on the normal scale. Each level is an interval, and `codes` has each row's."""

    codes: Integers
    low: Floats
    high: Floats
    means: Floats  # of a standard normal variable within each level


def levels_of(low: Floats, high: Floats) -> Levels | None:
    """None unless all its values are intervals, of a few kinds."""
    if (low == high).any() or len(cuts := np.unique(np.concatenate([low, high, [-np.inf, np.inf]]))) > _MOST_LEVELS:
        return None
    ranges = cuts.searchsorted(low) * len(cuts) + cuts.searchsorted(high)
    occurs = np.bincount(ranges) > 0
    bottom, top = cuts[np.array(np.divmod(np.flatnonzero(occurs), len(cuts)))]
    means = (np.exp(-(bottom**2) / 2) - np.exp(-(top**2) / 2)) / math.sqrt(2 * math.pi) / (ndtr(top) - ndtr(bottom))
    return Levels(np.cumsum(occurs)[ranges] - 1, bottom, top, means)


@jit
def terms_of_table(x: Levels, y: Levels) -> CensoredTerms:
    if len(x.codes) != len(y.codes):
        raise ValueError("the bounds of x and y must have the same length")
    counts = np.zeros((len(x.low), len(y.low)))
    for row in range(len(x.codes)):
        counts[x.codes[row], y.codes[row]] += 1

    boxes = np.empty((counts.size, 5))
    some_rows = np.empty((4, 3 * counts.size))  # up to three of each cell, which is all that `varies` asks for
    cells = rows = 0
    sxx = syy = sxy = 0.0
    for i in range(len(x.low)):
        for j in range(len(y.low)):
            count = counts[i, j]
            if count == 0:
                continue
            boxes[cells, X_LOW], boxes[cells, X_HIGH] = x.low[i], x.high[i]
            boxes[cells, Y_LOW], boxes[cells, Y_HIGH] = y.low[j], y.high[j]
            boxes[cells, REPEATS] = count
            for _ in range(min(3, int(count))):
                for end in range(4):
                    some_rows[end, rows] = boxes[cells, end]
                rows += 1
            cells += 1
            sxx += count * x.means[i] ** 2
            syy += count * y.means[j] ** 2
            sxy += count * x.means[i] * y.means[j]
    rough_r = sxy * len(x.codes) / (sxx * syy + 1e-100)  # Pearson's r of the means, corrected for their coarseness

    x_low, x_high = some_rows[X_LOW, :rows], some_rows[X_HIGH, :rows]
    y_low, y_high = some_rows[Y_LOW, :rows], some_rows[Y_HIGH, :rows]
    return CensoredTerms(
        seen=np.zeros((2, 3)),
        joint=np.zeros((3, 3)),
        one_sided=np.empty((3, 0)),
        between=np.empty((0, 4)),
        boxes=boxes[:cells].copy(),
        rows=len(x.codes),
        both_seen_rows=0,
        x_seen_rows=0,
        y_seen_rows=0,
        first_z=math.atanh(max(-0.85, min(0.85, rough_r))),
        is_identified=varies(x_low, x_high, y_low, y_high) and varies(y_low, y_high, x_low, x_high),
    )
