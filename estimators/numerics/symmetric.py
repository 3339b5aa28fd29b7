"""Symmetric 2 × 2 matrices as three numbers, which need no allocation."""

import math
from typing import NamedTuple

from rhosim.estimators.jit import jit_inline

Pair = tuple[float, float]


class Symmetric(NamedTuple):
    xx: float
    yy: float
    xy: float


@jit_inline
def times(p: Symmetric, x: float, y: float) -> Pair:
    return p.xx * x + p.xy * y, p.xy * x + p.yy * y


@jit_inline
def trace(p: Symmetric, q: Symmetric) -> float:
    """Of P Q."""
    return p.xx * q.xx + p.yy * q.yy + 2 * p.xy * q.xy


@jit_inline
def sandwich(p: Symmetric, q: Symmetric) -> Symmetric:
    """P Q P."""
    a, b = times(q, p.xx, p.xy)
    c, d = times(q, p.xy, p.yy)
    return Symmetric(p.xx * a + p.xy * b, p.xy * c + p.yy * d, p.xx * c + p.xy * d)


@jit_inline
def plus(p: Symmetric, weight: float, q: Symmetric) -> Symmetric:
    """P + weight · Q."""
    return Symmetric(p.xx + weight * q.xx, p.yy + weight * q.yy, p.xy + weight * q.xy)


@jit_inline
def eigenvalues(p: Symmetric) -> Pair:
    """The larger first."""
    radius = math.sqrt((p.xx - p.yy) ** 2 / 4 + p.xy * p.xy)
    return (p.xx + p.yy) / 2 + radius, (p.xx + p.yy) / 2 - radius
