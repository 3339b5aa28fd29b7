"""One variable's bounds, put on the normal scale by its own distribution."""

import numpy as np
lazy from scipy.special import ndtri

from rhosim.estimators.censored.data import ROUNDING
from rhosim.estimators.jit import Floats, Integers

_NARROWEST = 0.05  # in SDs. Taking a narrower interval as its middle moves a correlation by under 1e-4.
_MOST_STEPS, _CLOSE_ENOUGH = 2000, 1e-9


def normal_scale(low: Floats, high: Floats, scores: bool = True) -> tuple[Floats, Floats]:
    """A value becomes the interval between the quantiles of its shares, or with `scores` if untied a normal score."""
    scaled_low, scaled_high = np.full(len(low), -np.inf), np.full(len(low), np.inf)
    known = np.isfinite(low) | np.isfinite(high)
    if not known.any():
        return scaled_low, scaled_high
    first, stop = _cells(low[known], high[known])
    shares = cumulative_shares(first, stop)
    quantiles = ndtri(shares)
    bottom, top = quantiles[first], quantiles[stop]
    is_seen = low[known] == high[known]
    is_untied = is_seen & (np.bincount(first, is_seen)[first] == 1)
    scored = (is_untied & scores) | (top - bottom < _NARROWEST)
    bottom[scored] = top[scored] = ndtri((shares[first[scored]] + shares[stop[scored]]) / 2)
    scaled_low[known], scaled_high[known] = bottom, top
    return scaled_low, scaled_high


def _cells(low: Floats, high: Floats) -> tuple[Integers, Integers]:
    """The range of Turnbull's (1976) innermost cells that each value may lie in. Intervals are open at both ends."""
    ends, ranks = np.unique(np.concatenate([low, high]), return_inverse=True)
    # Neighbouring steps of a scale share an end, but for rounding.
    is_apart = np.diff(ends) > 8 * ROUNDING * np.minimum(abs(ends[:-1]), abs(ends[1:]))
    left, right = 2 * np.append(0, np.cumsum(is_apart))[ranks].reshape(2, -1)
    is_open = left < right
    left, right = left + is_open, right - is_open
    places = np.arange(2 * len(ends))
    latest_left = np.maximum.accumulate(np.where(np.bincount(left, minlength=len(places)) > 0, places, 0))
    opens_a_cell = np.bincount(latest_left[right], minlength=len(places)) > 0
    cells_before = np.append(0, np.cumsum(opens_a_cell))
    return cells_before[left], cells_before[right + 1]


def cumulative_shares(first: Integers, stop: Integers) -> Floats:
    """The nonparametric maximum likelihood estimate of the share below each cell, and 1."""
    cells = int(stop.max())
    is_wide = stop - first > 1
    counts = np.bincount(first[~is_wide], minlength=cells)
    first, stop = first[is_wide], stop[is_wide]
    if (stop == cells).all():
        masses = _kaplan_meier(counts, first)
    elif (first == 0).all():
        masses = _kaplan_meier(counts[::-1], cells - stop)[::-1]
    else:
        masses = _turnbull(counts, first, stop)
    shares = np.append(0, np.cumsum(masses))
    return np.asarray(shares / shares[-1])


def _kaplan_meier(counts: Integers, censored_from: Integers) -> Floats:
    """`censored_from` has the first cell that each censored value may lie in."""
    leaving = counts + np.append(np.bincount(censored_from, minlength=len(counts))[1:], 0)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return np.asarray(-np.diff(np.cumprod(1 - counts / at_risk), prepend=1.0))


def _turnbull(counts: Integers, first: Integers, stop: Integers) -> Floats:
    """Each wide value is shared out among its cells by their masses, until those settle."""
    edges, total = len(counts) + 1, counts.sum() + len(first)
    ranges, repeats = np.unique(first * edges + stop, return_counts=True)
    first, stop = np.divmod(ranges, edges)
    masses = np.full(len(counts), 1 / len(counts))
    for _ in range(_MOST_STEPS):
        shares = np.append(0, np.cumsum(masses))
        claims = repeats / (shares[stop] - shares[first])
        claimed = np.cumsum(np.bincount(first, claims, edges) - np.bincount(stop, claims, edges))[:-1]
        masses, before = (counts + masses * claimed) / total, masses
        if abs(masses - before).sum() < _CLOSE_ENOUGH:
            break
    return masses
