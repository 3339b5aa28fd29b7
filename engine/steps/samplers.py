"""Normal and chi-square draws for a whole block.

The bits are SFC64's, the same as NumPy's from the same state. Inlining the generator keeps its state in
registers, which makes these about four times as fast as NumPy's samplers.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rhosim.estimators.jit import Floats, jit, jit_inline

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]
Seed = NDArray[np.uint64]

_LAYERS = 256
_TAIL = 3.6541528853610088  # where the tail starts in Marsaglia & Tsang's (2000) ziggurat of 256 layers


def _layer_edges() -> Floats:
    def density(x: float) -> float:
        return math.exp(-x * x / 2)

    area = _TAIL * density(_TAIL) + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / density(_TAIL), _TAIL]
    while len(edges) < _LAYERS:
        edges.append(math.sqrt(-2 * math.log(density(edges[-1]) + area / edges[-1])))
    return np.array([*edges, 0.0])


_EDGES = _layer_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@jit_inline
def _bits(state: State) -> tuple[np.uint64, State]:
    a, b, c, counter = state
    bits = a + b + counter
    turned = (c << np.uint64(24)) | (c >> np.uint64(40))
    return bits, (b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), turned + bits, counter + np.uint64(1))


@jit_inline
def _uniform(state: State) -> tuple[float, State]:
    bits, state = _bits(state)
    return (float(np.int64(bits >> np.uint64(12))) + 0.5) * 2.0**-52, state


@jit_inline
def _normal(state: State) -> tuple[float, State]:
    while True:
        bits, state = _bits(state)
        layer = bits & np.uint64(_LAYERS - 1)
        x = float(np.int64(bits) >> 11) * 2.0**-52 * _EDGES[layer]
        if abs(x) < _EDGES[layer + np.uint64(1)]:
            return x, state
        u, state = _uniform(state)
        if layer:
            if _HEIGHTS[layer] + u * (_HEIGHTS[layer + np.uint64(1)] - _HEIGHTS[layer]) < math.exp(-x * x / 2):
                return x, state
            continue
        while True:
            excess = -math.log(u) / _TAIL
            u, state = _uniform(state)
            if -2 * math.log(u) > excess * excess:
                return math.copysign(_TAIL + excess, x), state
            u, state = _uniform(state)


@jit
def normals(seed: Seed, size: int) -> Floats:
    state = seed[0], seed[1], seed[2], seed[3]
    draws = np.empty(size)
    for i in range(size):
        draws[i], state = _normal(state)
    return draws


@jit
def chi_squares(seed: Seed, size: int, df: float) -> Floats:
    """Marsaglia & Tsang's (2000) gamma sampler, with a squeeze that tightens as `df` grows."""
    state = seed[0], seed[1], seed[2], seed[3]
    draws = np.zeros(size)
    if df == 0:
        return draws
    d = df / 2 + (df < 2) - 1 / 3
    c = 1 / math.sqrt(9 * d)
    for i in range(size):
        while True:
            x, state = _normal(state)
            u, state = _uniform(state)
            t = c * x
            # The log acceptance chance is at least -3d t^4 / (4 min(1, 1 + t)), and log u is at most u - 1.
            if (1 - u) * min(1.0, 1 + t) > 0.75 * d * (t * t) * (t * t):
                break
            if t > -1 and math.log(u) < 3 * d * (math.log1p(t) - t + t * t / 2 - t * t * t / 3):
                break
        draws[i] = 2 * d * (1 + t) * (1 + t) * (1 + t)
        if df < 2:
            u, state = _uniform(state)
            draws[i] *= u ** (2 / df)
    return draws
