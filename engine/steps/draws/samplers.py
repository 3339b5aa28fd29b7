"""Normal and chi-square draws for a whole block.

The bits are SFC64's, the same as NumPy's from the same state. A seed starts one generator, the source. It seeds
`_LANES` others, which run side by side in vector registers and give every draw its first try. The few draws that need
more bits take them from the source, in order. So a draw depends neither on how many follow it nor on a vector's width.

These streams are pinned: a change to a constant, or to the order of the arithmetic, changes every study's results.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rhosim.estimators.jit import Floats, jit, jit_inline

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]
Words = NDArray[np.uint64]
Seed = Words  # four of them

_LANES = 64

# Marsaglia & Tsang's (2000) ziggurat under exp(-x² / 2). The tail starts where the layers just cover the peak.
_LAYERS = 1024
_TAIL = 4.0388498
_HEIGHT_AT_TAIL = 0.0002869639805244419
_LAYER_AREA = 0.0012263248621937237  # that of the base: a rectangle and the tail

# A logarithm's last bit differs between maths libraries. One that goes into a draw is first rounded to this grid.
_GRID = 2.0**-32

_BITS_OF_ONE = np.float64(1).view(np.uint64)


def _ziggurat() -> tuple[Floats, Floats]:
    """Layer `i` is `edges[i]` wide and lies between `heights[i]` and `heights[i + 1]`. All have the same area."""
    edges = [_LAYER_AREA / _HEIGHT_AT_TAIL, _TAIL]
    heights = [0.0, _HEIGHT_AT_TAIL, _HEIGHT_AT_TAIL + _LAYER_AREA / _TAIL]
    while len(edges) < _LAYERS:
        on_the_curve = math.sqrt(-2 * math.log(heights[-1]))
        edges.append(math.ceil(on_the_curve / _GRID) * _GRID)
        heights.append(heights[-1] + _LAYER_AREA / edges[-1])
    return np.array([*edges, 0.0]), np.array(heights)


_EDGES, _HEIGHTS = _ziggurat()
_SPACINGS = _EDGES * 2.0**-52


@jit_inline
def _state_of(seed: Seed) -> State:
    return seed[0], seed[1], seed[2], seed[3]


@jit_inline
def _next_bits(state: State) -> tuple[np.uint64, State]:
    a, b, c, counter = state
    bits = a + b + counter
    turned = (c << np.uint64(24)) | (c >> np.uint64(40))
    return bits, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), turned + bits, counter + np.uint64(1))


@jit_inline
def _as_uniform(bits: np.uint64) -> float:
    """Strictly between 0 and 1. It is put together from bits because AVX2 cannot convert 64-bit integers."""
    from_one_to_two = np.uint64((bits >> np.uint64(12)) | _BITS_OF_ONE).view(np.float64)
    return from_one_to_two - (1 - 2.0**-53)


@jit_inline
def _next_uniform(source: State) -> tuple[float, State]:
    bits, source = _next_bits(source)
    return _as_uniform(bits), source


@jit
def _fill_bits(source: State, out: Words) -> State:
    """Element `i` comes from lane `i % _LANES`. Returns the source, as it is after seeding the lanes."""
    lanes = np.empty(3 * _LANES, np.uint64)
    for i in range(len(lanes)):
        lanes[i], source = _next_bits(source)
    counter = np.uint64(0)
    for start in range(0, len(out), _LANES):
        row = out[start : start + _LANES]
        for a in range(len(row)):
            b, c = a + _LANES, a + 2 * _LANES
            row[a], (lanes[a], lanes[b], lanes[c], _) = _next_bits((lanes[a], lanes[b], lanes[c], counter))
        counter += np.uint64(1)
    return source


@jit_inline
def _point_in_ziggurat(bits: np.uint64) -> tuple[float, np.uint64, bool]:
    """A point, its layer, and whether the layer is under the curve there at every height. They share no bits."""
    layer = bits & np.uint64(_LAYERS - 1)
    x = float(np.int64(bits) >> 11) * _SPACINGS[layer]
    return x, layer, abs(x) < _EDGES[layer + np.uint64(1)]


@jit
def _normal_from(bits: np.uint64, source: State) -> tuple[float, State]:
    """The whole ziggurat method, with `bits` for its first try."""
    while True:
        x, layer, is_inside = _point_in_ziggurat(bits)
        if is_inside:
            return x, source
        if layer == 0:
            break
        u, source = _next_uniform(source)
        bottom, top = _HEIGHTS[layer], _HEIGHTS[layer + np.uint64(1)]
        if bottom + u * (top - bottom) < math.exp(-x * x / 2):
            return x, source
        bits, source = _next_bits(source)
    while True:  # Marsaglia's (1964) method for the tail
        u, source = _next_uniform(source)
        v, source = _next_uniform(source)
        excess = math.ceil(-math.log(u) / _TAIL / _GRID) * _GRID
        if -2 * math.log(v) > excess * excess:
            return math.copysign(_TAIL + excess, x), source


@jit
def _fill_normals(source: State, out: Floats) -> None:
    bits = out.view(np.uint64)
    source = _fill_bits(source, bits)
    for i in range(len(out)):
        x, _, is_inside = _point_in_ziggurat(bits[i])
        if not is_inside:  # 4 draws in 1,000
            x, source = _normal_from(bits[i], source)
        out[i] = x


@jit
def fill_normals(seed: Seed, out: Floats) -> None:
    """Fill a contiguous array with standard normal draws. A shorter array gets the first values of a longer one."""
    _fill_normals(_state_of(seed), out)


@jit_inline
def _is_surely_accepted(t: float, u: float, d: float) -> bool:
    """The log acceptance chance is at least -3d t^4 / (4 min(1, 1 + t)), and log u is at most u - 1."""
    return (1 - u) * min(1.0, 1 + t) > 0.75 * d * (t * t) * (t * t)


@jit_inline
def _is_accepted(t: float, u: float, d: float) -> bool:
    if _is_surely_accepted(t, u, d):
        return True
    return t > -1 and math.log(u) < 3 * d * (math.log1p(t) - t + t * t / 2 - t * t * t / 3)


@jit
def fill_chi_squares(seed: Seed, df: float, out: Floats) -> None:
    """Fill a contiguous array with chi-square draws. A shorter array gets the first values of a longer one.

    This is Marsaglia & Tsang's (2000) gamma sampler, with a squeeze that tightens as `df` grows. A draw is
    2d (1 + t)³, where t = cz and z is a normal draw that a uniform one has accepted.
    """
    if df == 0:
        for i in range(len(out)):
            out[i] = 0.0
        return
    if df == 1:
        _fill_normals(_state_of(seed), out)
        for i in range(len(out)):
            out[i] *= out[i]
        return

    words = np.empty(8 + len(out), np.uint64)
    source = _fill_bits(_state_of(seed), words)
    seed_of_normals, seed_of_scales, uniform_bits = _state_of(words), _state_of(words[4:]), words[8:]
    _fill_normals(seed_of_normals, out)

    is_boosted = df < 2  # the method needs a shape of at least 1, so draw with 2 more df and scale down
    d = df / 2 + is_boosted - 1 / 3
    c = 1 / math.sqrt(9 * d)
    for start in range(0, len(out), _LANES):
        row, row_bits = out[start : start + _LANES], uniform_bits[start:]
        # Counting vectorises, and most rows need no more than that.
        in_doubt = 0
        for i in range(len(row)):
            in_doubt += not _is_surely_accepted(c * row[i], _as_uniform(row_bits[i]), d)
        i = 0
        while in_doubt:
            u = _as_uniform(row_bits[i])
            if not _is_surely_accepted(c * row[i], u, d):
                in_doubt -= 1
                while not _is_accepted(c * row[i], u, d):
                    bits, source = _next_bits(source)
                    row[i], source = _normal_from(bits, source)
                    u, source = _next_uniform(source)
            i += 1
        for i in range(len(row)):
            root = 1 + c * row[i]
            row[i] = 2 * d * root * root * root

    if is_boosted:
        _fill_bits(seed_of_scales, uniform_bits)  # by now the source's state depends on the length of `out`
        for i in range(len(out)):
            out[i] *= _as_uniform(uniform_bits[i]) ** (2 / df)
