"""Correlated variables with any margins, made from normal ones whose correlations are adjusted to fit.

Each margin is a function of a normal score, taken as a fine staircase. Its Hermite coefficients give Pearson's
correlation as a power series in the normal one (Mehler's formula).
"""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import brentq, root
lazy from scipy.special import ndtr, ndtri

from rhosim.estimators.jit import Floats

_CUTS = np.linspace(-8.2, 8.2, 4101)
_TERMS, _LAST_BY_SERIES = 1500, 0.995
_MOST_CATEGORIES = 20_000


class Margin(NamedTuple):
    """A variable as a function of a standard normal score. `cuts` are the scores at which a discrete one steps."""

    key: Hashable
    of_scores: Callable[[Floats], Floats]
    cuts: Callable[[], Floats] = _CUTS.copy

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Margin) and self.key == other.key


def correlated(
    rng: np.random.Generator, n: int | tuple[int, ...], correlation: ArrayLike, margins: Sequence[Any]
) -> Floats:
    """`n` rows with a column for each margin, with these Pearson correlations: a matrix, or one number for all.

    A margin is a SciPy distribution, `rhosim.categories(...)` or `rhosim.shaped(...)`. Raises ValueError if no
    variables with these margins and a normal copula have such correlations.
    """
    known, wanted = tuple(map(_as_margin, margins)), np.asarray(correlation, dtype=float)
    if wanted.ndim == 0:
        wanted = np.where(np.eye(len(known)), 1.0, wanted)
    if wanted.shape != (len(known),) * 2 or not (np.allclose(wanted, wanted.T) and np.allclose(wanted.diagonal(), 1)):
        raise ValueError(
            f"the correlation is one number, or a symmetric {len(known)} × {len(known)} matrix with 1 on its diagonal"
        )
    scores = rng.standard_normal((*np.atleast_1d(n), len(known))) @ _factor(known, wanted.tobytes())
    return np.stack([margin.of_scores(scores[..., place]) for place, margin in enumerate(known)], axis=-1)


def categories(shares: Sequence[float], values: Sequence[float] | None = None) -> Margin:
    """An ordinal margin with these shares, from low to high. Its values are by default 1, 2, 3 and so on."""
    levels = np.arange(1.0, len(shares) + 1) if values is None else np.asarray(values, dtype=float)
    if len(shares) < 2 or min(shares) <= 0 or abs(sum(shares) - 1) > 1e-6 or len(levels) != len(shares):
        raise ValueError("the shares must be two or more, above 0, and add up to 1; with a value for each")
    cuts = ndtri(np.cumsum(shares)[:-1])
    return Margin((tuple(shares), tuple(levels)), lambda scores: levels[cuts.searchsorted(scores)], cuts.copy)


@functools.lru_cache(maxsize=256)
def shaped(skewness: float, kurtosis: float) -> Margin:
    """A margin with mean 0, SD 1, this skewness and this excess kurtosis, by Fleishman's (1978) cubic."""

    def misfit(coefficients: Floats) -> list[float]:
        b, c, d = coefficients
        fourth = 24 * (b * d + c * c * (1 + b * b + 28 * b * d) + d * d * (12 + 48 * b * d + 141 * c * c + 225 * d * d))
        third = 2 * c * (b * b + 24 * b * d + 105 * d * d + 2)
        return [b * b + 6 * b * d + 2 * c * c + 15 * d * d - 1, third - skewness, fourth - kurtosis]

    found = [root(misfit, [1 - 3 * d, skewness / 6, d]).x for d in (0.0, -0.1, 0.1, 0.2)]
    if not (fitting := [one for one in found if np.abs(misfit(one)).max() < 1e-7 and one[0] + 3 * one[2] > 0]):
        raise ValueError(
            f"Fleishman's cubic cannot have a skewness of {skewness:g} with an excess kurtosis of {kurtosis:g}"
        )
    b, c, d = max(fitting, key=lambda one: one[0] + 3 * one[2])  # the one that is closest to the normal score
    return Margin((skewness, kurtosis), lambda z: -c + z * (b + z * (c + z * d)))


def _as_margin(given: Any) -> Margin:
    if isinstance(given, Margin):
        return given
    if not (hasattr(given, "ppf") or hasattr(given, "icdf")):
        raise ValueError("a margin is a SciPy distribution, rhosim.categories(...) or rhosim.shaped(...)")
    lower, upper = (given.ppf, given.isf) if hasattr(given, "ppf") else (given.icdf, given.iccdf)

    def of_scores(scores: Floats) -> Floats:
        values = np.array(lower(ndtr(scores)), dtype=float)
        if (is_far := scores > 4).any():  # where the share below has lost its digits
            values[is_far] = upper(ndtr(-scores[is_far]))
        return values

    def cuts() -> Floats:
        if not math.isfinite(given.var() if hasattr(given, "var") else given.variance()):
            raise ValueError("a margin has no finite variance, so it has no Pearson correlation")
        steps = np.unique(of_scores(np.linspace(-7, 7, 200_001))) if _is_discrete(given) else _CUTS
        return _CUTS if steps is _CUTS or len(steps) > _MOST_CATEGORIES else ndtri(given.cdf(steps[:-1]))

    kind = getattr(given, "dist", None)
    is_scipys = type(kind).__module__.startswith("scipy.stats._") and type(kind).__name__.endswith("_gen")
    key: Any = (
        (type(kind), repr(given.args), repr(given.kwds))
        if is_scipys
        else repr(given)
        if hasattr(given, "icdf")
        else given
    )
    return Margin(key, of_scores, cuts)


def _is_discrete(given: Any) -> bool:
    return hasattr(given, "pmf") and bool(given.pmf(given.median()) > 0)


class _Staircase(NamedTuple):
    """In standard units. `coefficients` are those of the orthonormal Hermite polynomials, from the first degree."""

    cuts: Floats
    values: Floats
    coefficients: Floats


@functools.lru_cache(maxsize=256)
def _staircase(margin: Margin) -> _Staircase:
    cuts = margin.cuts()
    middles = np.concatenate([[cuts[0] - 1e-3], (cuts[1:] + cuts[:-1]) / 2, [cuts[-1] + 1e-3]])
    values, shares = margin.of_scores(middles), _shares(cuts)
    values = values - shares @ values
    if not (variance := shares @ values**2) > 0:
        raise ValueError("a margin does not vary")
    values /= math.sqrt(variance)
    jumps, coefficients = np.diff(values), np.empty(_TERMS)
    before, now = np.zeros(len(cuts)), np.exp(-(cuts**2) / 2) / math.sqrt(2 * math.pi)
    for degree in range(1, _TERMS + 1):
        coefficients[degree - 1] = jumps @ now / math.sqrt(degree)
        before, now = now, (cuts * now - math.sqrt(degree - 1) * before) / math.sqrt(degree)
    return _Staircase(cuts, values, coefficients)


def _shares(cuts: Floats) -> Floats:
    ends = np.concatenate([[-np.inf], cuts, [np.inf]])
    return np.asarray(np.where(ends[:-1] > 0, -np.diff(ndtr(-ends)), np.diff(ndtr(ends))))


def _pearson(first: _Staircase, second: _Staircase, rho: float) -> float:
    if abs(rho) <= _LAST_BY_SERIES:
        return float(first.coefficients * second.coefficients @ rho ** np.arange(1, _TERMS + 1))
    sign = math.copysign(1, rho)
    cuts = np.union1d(first.cuts, sign * second.cuts)
    middles = np.concatenate([[cuts[0] - 1], (cuts[1:] + cuts[:-1]) / 2, [cuts[-1] + 1]])
    extreme = _shares(cuts) @ (
        first.values[first.cuts.searchsorted(middles)] * second.values[second.cuts.searchsorted(sign * middles)]
    )
    # The series converges too slowly here. The gap to the extreme goes as a power of 1 - |ρ|, which two points tell.
    near, far = (extreme - _pearson(first, second, sign * (1 - times * (1 - _LAST_BY_SERIES))) for times in (1, 2))
    power = math.log2(far / near) if far * near > 0 and abs(far) > abs(near) else 1.0
    return float(extreme - near * ((1 - abs(rho)) / (1 - _LAST_BY_SERIES)) ** power)


@functools.lru_cache(maxsize=256)
def _factor(margins: tuple[Margin, ...], correlations: bytes) -> Floats:
    """It turns independent normal scores into the right ones."""
    wanted, normal = np.frombuffer(correlations).reshape(len(margins), -1), np.eye(len(margins))
    for i, j in itertools.combinations(range(len(margins)), 2):
        pearson = functools.partial(_pearson, _staircase(margins[i]), _staircase(margins[j]))
        least, most = pearson(-1.0), pearson(1.0)
        if not least - 1e-6 <= wanted[i, j] <= most + 1e-6:
            reach = f"from {least:.3f} to {most:.3f}"
            raise ValueError(
                f"margins {i + 1} and {j + 1} cannot have a correlation of {wanted[i, j]:g}, only one {reach}"
            )
        within = min(most, max(least, wanted[i, j]))
        normal[i, j] = normal[j, i] = (
            brentq(lambda rho, of=pearson, goal=within: of(rho) - goal, -1, 1) if within else 0
        )
    sizes, directions = np.linalg.eigh(normal)
    if sizes[0] < -1e-8:
        raise ValueError("each pair of margins can have its correlation, but they cannot all have them at once")
    return np.asarray(directions * np.sqrt(sizes.clip(0)) @ directions.T)
