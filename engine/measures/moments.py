"""The one accumulator: the joint central moments of two variables, x and y, up to the fourth order.

It is a row of WIDTH numbers. Entry `SLOT[i, j]` is the sum of (x - mean x)^i (y - mean y)^j, except that the
entries of order 0 and 1 hold the count and the two means. The last two entries are the extremes of x.
"""

import math

import numpy as np

from rhosim.estimators.jit import Floats, Integers, jit, jit_inline, jit_sums

SLOT = np.array(
    [[0, 2, 5, 9, 14], [1, 4, 8, 13, -1], [3, 7, 12, -1, -1], [6, 11, -1, -1, -1], [10, -1, -1, -1, -1]],
)
COUNT, MEAN_X, MEAN_Y, LOWEST, HIGHEST = 0, 1, 2, 15, 16
WIDTH = 17
_CHOOSE = np.array([[math.comb(n, k) for k in range(5)] for n in range(5)], dtype=np.float64)
_ALL_BUT_SIGN = 2**63 - 1


@jit
def _shift(sums: Floats, dx: float, dy: float) -> None:
    """Turn sums of x^i y^j into sums of (x + dx)^i (y + dy)^j, in place."""
    for j in range(5):
        for i in range(4 - j, 0, -1):
            power = 1.0
            for k in range(1, i + 1):
                power *= dx
                sums[SLOT[i, j]] += _CHOOSE[i, k] * power * sums[SLOT[i - k, j]]
    for i in range(5):
        for j in range(4 - i, 0, -1):
            power = 1.0
            for k in range(1, j + 1):
                power *= dy
                sums[SLOT[i, j]] += _CHOOSE[j, k] * power * sums[SLOT[i, j - k]]


@jit
def _centre(sums: Floats, origin_x: float, origin_y: float) -> bool:
    """Turn sums about an origin into an accumulator. Returns whether all the values were finite."""
    dx, dy = sums[MEAN_X] / sums[COUNT], sums[MEAN_Y] / sums[COUNT]
    _shift(sums, -dx, -dy)
    sums[MEAN_X], sums[MEAN_Y] = origin_x + dx, origin_y + dy
    return math.isfinite(dx) and math.isfinite(dy)


@jit_inline
def _ordered(bits: int) -> int:
    # Floats sort like these integers, whose minimum and maximum vectorise without assuming NaN away.
    return bits ^ ((bits >> 63) & _ALL_BUT_SIGN)


@jit
def _offset(x: float, y: float, origin: float) -> float:
    # Apart from the sums, so that it is not reordered with them: that would cancel large terms too late.
    return (x + y) - origin


@jit_sums
def of_one(x: Floats, y: float, out: Floats) -> bool:
    """Fill `out` from the values x and a constant y. Returns whether all the values were finite."""
    bits = x.view(np.int64)
    origin, lowest, highest = x[0], _ordered(bits[0]), _ordered(bits[0])
    s1 = s2 = s3 = s4 = 0.0
    for i in range(len(x)):
        a = _offset(x[i], -0.0, origin)
        aa = a * a
        s1, s2, s3, s4 = s1 + a, s2 + aa, s3 + aa * a, s4 + aa * aa
        lowest, highest = min(lowest, _ordered(bits[i])), max(highest, _ordered(bits[i]))
    out[:] = 0.0
    out[0], out[1], out[3], out[6], out[10] = len(x), s1, s2, s3, s4
    extremes = out.view(np.int64)
    extremes[LOWEST], extremes[HIGHEST] = _ordered(lowest), _ordered(highest)
    return _centre(out, origin, y)


@jit_sums
def of_two(x: Floats, y: Floats, y_in_x: float, out: Floats) -> bool:
    """Fill `out` from the pairs (x + y_in_x · y, y), without extremes. Returns whether all were finite."""
    origin_x, origin_y = x[0] + y_in_x * y[0], y[0]
    s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = s10 = s11 = s12 = s13 = s14 = 0.0
    for i in range(len(x)):
        a, b = _offset(x[i], y_in_x * y[i], origin_x), _offset(y[i], -0.0, origin_y)
        aa, ab, bb = a * a, a * b, b * b
        s1, s2, s3, s4, s5 = s1 + a, s2 + b, s3 + aa, s4 + ab, s5 + bb
        s6, s7, s8, s9 = s6 + aa * a, s7 + aa * b, s8 + bb * a, s9 + bb * b
        s10, s11, s12, s13, s14 = s10 + aa * aa, s11 + aa * ab, s12 + aa * bb, s13 + ab * bb, s14 + bb * bb
    for slot, total in enumerate((float(len(x)), s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, s12, s13, s14)):
        out[slot] = total
    out[LOWEST] = out[HIGHEST] = 0.0
    return _centre(out, origin_x, origin_y)


@jit
def _merge(left: Floats, right: Floats) -> None:
    """Add `right` to `left`, in place; `right` is spent."""
    share = right[COUNT] / (left[COUNT] + right[COUNT])
    x, y = left[MEAN_X], left[MEAN_Y]
    dx, dy = right[MEAN_X] - x, right[MEAN_Y] - y
    left[MEAN_X] = left[MEAN_Y] = right[MEAN_X] = right[MEAN_Y] = 0.0
    _shift(left, -share * dx, -share * dy)
    _shift(right, (1 - share) * dx, (1 - share) * dy)
    for slot in range(LOWEST):
        left[slot] += right[slot]
    left[MEAN_X], left[MEAN_Y] = x + share * dx, y + share * dy
    left[LOWEST], left[HIGHEST] = min(left[LOWEST], right[LOWEST]), max(left[HIGHEST], right[HIGHEST])


@jit
def fold(states: Floats, rows: Integers, blocks: Integers, firsts: Integers) -> Floats:
    """Merge runs of `states[rows]` into one row each; `firsts` says where each run begins.

    `blocks` holds each row's first block. Rows merge along one fixed binary tree over the block numbers, so the
    result is the same to the last bit however the work was cut up.
    """
    folded = np.empty((len(firsts), WIDTH))
    stack, starts = np.empty((64, WIDTH)), np.empty(64, np.int64)
    for run in range(len(firsts)):
        depth = 0
        for row in range(firsts[run], firsts[run + 1] if run + 1 < len(firsts) else len(rows)):
            # Of two neighbouring pairs, the one whose block numbers share more leading bits is nearer in the tree.
            while depth > 1 and starts[depth - 2] ^ starts[depth - 1] < starts[depth - 1] ^ blocks[row]:
                depth -= 1
                _merge(stack[depth - 1], stack[depth])
            for slot in range(WIDTH):
                stack[depth, slot] = states[rows[row], slot]
            starts[depth] = blocks[row]
            depth += 1
        for top in range(depth - 1, 0, -1):
            _merge(stack[top - 1], stack[top])
        for slot in range(WIDTH):
            folded[run, slot] = stack[0, slot]
    return folded


@jit
def of_blocks(x: Floats, y: Floats | None, constant: float, less_in_y: float, block_size: int) -> Floats:
    """The accumulator of the replicates in which x and y are finite; its count is 0 if there are none.

    `constant` is that of `of_one` where there is no y, and else that of `of_two`. Each block is taken by itself, and
    they merge along the tree, so the result does not depend on how many are given at once.
    """
    count = -(-len(x) // block_size)
    states, blocks, filled = np.zeros((count, WIDTH)), np.empty(count, np.int64), 0
    for block in range(count):
        start, stop = block * block_size, (block + 1) * block_size
        if y is None:
            has_any = _of_finite_values(x[start:stop], constant, states[filled])
        else:
            has_any = _of_finite_pairs(x[start:stop], y[start:stop], constant, states[filled])
        if has_any:
            states[filled, MEAN_Y] -= less_in_y
            blocks[filled] = block
            filled += 1
    if filled == 0:
        return np.zeros(WIDTH)
    return fold(states, np.arange(filled), blocks, np.zeros(1, np.int64))[0]  # type: ignore[no-any-return]


@jit
def _of_finite_values(x: Floats, y: float, out: Floats) -> bool:
    if of_one(x, y, out):
        return True
    finite, count = np.empty(len(x)), 0
    for value in x:
        finite[count] = value
        count += math.isfinite(value)
    if count:
        of_one(finite[:count], y, out)
    return count > 0


@jit
def _of_finite_pairs(x: Floats, y: Floats, y_in_x: float, out: Floats) -> bool:
    if of_two(x, y, y_in_x, out):
        return True
    finite_x, finite_y, count = np.empty(len(x)), np.empty(len(x)), 0
    for i in range(len(x)):
        finite_x[count], finite_y[count] = x[i], y[i]
        count += math.isfinite(x[i]) and math.isfinite(y[i])
    if count:
        of_two(finite_x[:count], finite_y[:count], y_in_x, out)
    return count > 0
