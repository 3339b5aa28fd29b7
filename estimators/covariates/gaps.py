"""A partial correlation by full-information maximum likelihood, for jointly normal columns with gaps in any.

With a column of ones put first, the means and covariances are one matrix T of second moments, and the likelihood is
that of a normal with mean 0 and covariance T. The n rows that share a pattern of gaps enter by their sums of products
M. With K the inverse of the part of T that they see, and W = K M K, an EM step (Dempster, Laird & Rubin, 1977) adds
T Σ(W - n K) T / N to T; and the observed information in directions A and B is Σ tr(K A (W - n K / 2) B).
"""

import math

import numpy as np

from rhosim.estimators.jit import Floats, Integers, jit
from rhosim.estimators.status import NOT_CONVERGED, NOT_IDENTIFIED, OK

MOST_COLUMNS = 62  # a pattern is the bits of one integer
_SETTLED, _SINGULAR, _FLAT = 1e-9, 1e-11, 1e-7
_LEAST_STEPS, _MOST_STEPS, _MOST_WORK = 2_000, 1_000_000, 2e9


@jit
def _patterns(columns: Floats) -> tuple[Integers, Floats]:
    """Which columns each pattern has, as bits from low to high; and its sums of products, in standard units."""
    size, n = len(columns) + 1, columns.shape[1]
    rows, codes = np.zeros((n, size)), np.ones(n, np.int64)
    for j in range(1, size):
        values = columns[j - 1]
        count = total = squares = 0.0
        for i in range(n):
            if math.isfinite(values[i]):
                count += 1
                total += values[i]
                codes[i] += 1 << j
        for i in range(n):
            if math.isfinite(values[i]):
                rows[i, j] = values[i] - total / count
                squares += rows[i, j] ** 2
        for i in range(n):
            rows[i, j] *= math.sqrt(count / squares) if squares else 0.0
    seen, pattern, found = np.empty(n, np.int64), np.empty(n, np.int64), 0
    for i in range(n):
        place = 0
        while place < found and seen[place] != codes[i]:
            place += 1
        seen[place], pattern[i], found = codes[i], place, max(found, place + 1)
    products = np.zeros((found, size, size))
    for i in range(n):
        rows[i, 0] = 1.0
        for j in range(size):
            for k in range(size):
                products[pattern[i], j, k] += rows[i, j] * rows[i, k]
    return seen[:found], products


@jit
def _invert(moments: Floats, seen: int, inverse: Floats) -> bool:
    """Fill `inverse` with that of the part that is `seen`, and with 0 elsewhere. False if that part is singular."""
    size = len(moments)
    for j in range(size):
        for k in range(size):
            inverse[j, k] = moments[j, k] if seen >> j & seen >> k & 1 else 0.0
    for j in range(size):
        if not seen >> j & 1:
            continue
        pivot, inverse[j, j] = inverse[j, j], 1.0
        if not pivot > _SINGULAR:
            return False
        for k in range(size):
            inverse[j, k] /= pivot
        for row in range(size):
            if row != j:
                ratio, inverse[row, j] = inverse[row, j], 0.0
                for k in range(size):
                    inverse[row, k] -= ratio * inverse[j, k]
    return True


@jit
def _sandwich(outer: Floats, inner: Floats, half: Floats, result: Floats) -> None:
    """`result` is outer · inner · outer, for symmetric matrices. It may be `inner` itself."""
    size = len(outer)
    for j in range(size):
        for k in range(size):
            total = 0.0
            for m in range(size):
                total += outer[j, m] * inner[k, m]
            half[j, k] = total
    for j in range(size):
        for k in range(j + 1):
            total = 0.0
            for m in range(size):
                total += half[j, m] * outer[k, m]
            result[j, k] = result[k, j] = total


@jit
def _maximum(seen: Integers, products: Floats, rows: int) -> tuple[Floats, int]:
    size = products.shape[1]
    work = np.zeros((5, size, size))
    moments, inverse, weighted, change, half = work[0], work[1], work[2], work[3], work[4]
    for j in range(size):
        moments[j, j] = 1.0
    complete = 1.0  # steps shrink with the share of complete rows, and so must what counts as a small one
    for pattern in range(len(seen)):
        if seen[pattern] == (1 << size) - 1:
            complete = products[pattern, 0, 0]
    for _ in range(int(max(_LEAST_STEPS, min(_MOST_STEPS, _MOST_WORK / len(seen) / size**3)))):
        change[:] = 0.0
        for pattern in range(len(seen)):
            if not _invert(moments, seen[pattern], inverse):
                return moments, NOT_IDENTIFIED
            _sandwich(inverse, products[pattern], half, weighted)
            for j in range(size):
                for k in range(size):
                    change[j, k] += weighted[j, k] - products[pattern, 0, 0] * inverse[j, k]
        _sandwich(moments, change, half, change)
        largest = 0.0
        for j in range(size):
            for k in range(size):
                moments[j, k] += change[j, k] / rows
                largest = max(largest, abs(change[j, k]))
        if largest < _SETTLED * complete:
            return moments, OK
    return moments, NOT_CONVERGED


@jit
def _information(seen: Integers, products: Floats, moments: Floats) -> Floats:
    """Its lower triangle, with a direction for each element of T's."""
    size = len(moments)
    work, information = np.empty((3, size, size)), np.zeros((size * (size + 1) // 2, size * (size + 1) // 2))
    inverse, bend, half = work[0], work[1], work[2]
    for pattern in range(len(seen)):
        _invert(moments, seen[pattern], inverse)
        _sandwich(inverse, products[pattern], half, bend)
        for a in range(size):
            for b in range(size):
                bend[a, b] -= products[pattern, 0, 0] / 2 * inverse[a, b]
        for a in range(size):
            for b in range(a + 1):
                for c in range(a + 1):
                    for d in range(c + 1):
                        by_a = inverse[a, d] * bend[b, c] + inverse[a, c] * bend[b, d]
                        by_b = inverse[b, d] * bend[a, c] + inverse[b, c] * bend[a, d]
                        information[a * (a + 1) // 2 + b, c * (c + 1) // 2 + d] += by_a + by_b
    return information


@jit
def _variance(information: Floats, slopes: Floats, rows: int) -> float:
    """By the delta method. A direction that the data leave open is harmless, unless the estimate moves along it."""
    variance = 0.0
    for j in range(len(slopes)):
        pivot = information[j, j]
        if pivot < _FLAT * math.sqrt(rows):
            if abs(slopes[j]) > 1e-4:
                return math.nan
            continue
        variance += slopes[j] ** 2 / pivot
        for row in range(j + 1, len(slopes)):
            ratio = information[row, j] / pivot
            slopes[row] -= ratio * slopes[j]
            for k in range(j + 1, row + 1):
                information[row, k] -= ratio * information[k, j]
    return variance


@jit
def partial_correlation(columns: Floats, controls: int) -> tuple[float, float, int]:
    """The estimate, its standard error and a status.

    `columns` holds so many controls, then x and y, then any auxiliaries: one in each row, with NaN for a gap.
    """
    if len(columns) >= MOST_COLUMNS:
        raise ValueError("there are too many covariates")
    seen, products = _patterns(columns)
    moments, status = _maximum(seen, products, columns.shape[1])
    size, x, y = len(moments), controls + 1, controls + 2
    inverse = np.empty((size, size))
    if status != OK or not _invert(moments, (2 << y) - 1, inverse):
        return math.nan, math.nan, max(status, NOT_IDENTIFIED)
    of_x, of_y = inverse[x], inverse[y]
    unit = math.sqrt(of_x[x] * of_y[y])
    r = -of_x[y] / unit
    slopes = np.empty(size * (size + 1) // 2)
    for a in range(size):
        for b in range(a + 1):
            by_variances = of_x[a] * of_x[b] / of_x[x] + of_y[a] * of_y[b] / of_y[y]
            slopes[a * (a + 1) // 2 + b] = (of_x[a] * of_y[b] + of_x[b] * of_y[a]) / unit + r * by_variances
    variance = _variance(_information(seen, products, moments), slopes, columns.shape[1])
    return (r, math.sqrt(variance), OK) if variance > 0 else (math.nan, math.nan, NOT_IDENTIFIED)
