"""One search: it asks for points to be simulated, and is told the measure at each.

It climbs a ladder of values until the target is passed. Then it takes pairs of points to either side of the answer,
ever closer and with ever more replicates, and reads the answer and Fieller's interval off a line through them.
"""

import itertools
import math
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_CRITICAL = 1.96
_CLEAR = 2.5  # Monte Carlo errors, by which a point lies surely to one side of the target
_RUNGS, _RUNGS_AT_ONCE = 8, 2
_MOST_GROWTH, _MOST_ROUNDS = 6, 30


class Point(NamedTuple):
    """The measure is NaN where it has no value."""

    measure: float
    mcse: float
    replicates: int


class Answer(NamedTuple):
    solution: float | None
    low: float | None
    high: float | None
    note: str = ""


Asked = dict[float, int]  # the replicates wanted at each value
Steps = Generator[Asked, Mapping[float, Point], Answer]


@dataclass(frozen=True)
class Question:
    """`precision` is the interval's half-width, as a share of the answer. The replicates are those of one point."""

    lowest: float
    highest: float
    is_whole: bool
    target: float
    precision: float
    first_replicates: int
    most_replicates: int

    def scaled(self, value: float) -> float:
        return math.log(value) if self.lowest > 0 else value

    def unscaled(self, place: float) -> float:
        place = max(self.scaled(self.lowest), min(self.scaled(self.highest), place))
        return max(self.lowest, min(self.highest, math.exp(place) if self.lowest > 0 else place))

    def tidy(self, value: float) -> float:
        return max(self.lowest, min(self.highest, round(value) if self.is_whole else float(f"{value:.5g}")))


class Search:
    def __init__(self, question: Question) -> None:
        self._question = question
        self.points: dict[float, Point] = {}

    def steps(self) -> Steps:
        question, replicates = self._question, self._question.first_replicates
        ends = question.scaled(question.lowest), question.scaled(question.highest)
        rungs = max(_RUNGS, math.ceil((ends[1] - ends[0]) / math.log(2))) if question.lowest > 0 else _RUNGS
        ladder = list(dict.fromkeys(question.tidy(question.unscaled(place)) for place in np.linspace(*ends, rungs + 1)))
        for start in range(0, len(ladder), _RUNGS_AT_ONCE):
            self.points |= yield dict.fromkeys(ladder[start : start + _RUNGS_AT_ONCE], replicates)
            if self._bracket():
                break
        while not (bracket := self._bracket()):
            unclear = [value for value, point in self.points.items() if self._side(point) == 0]
            if not unclear or replicates >= question.most_replicates:
                return self._out_of_range(unclear)
            replicates = min(4 * replicates, question.most_replicates)
            self.points |= yield dict.fromkeys(unclear, replicates)
        return (yield from self._close_in(*bracket, replicates))

    def _side(self, point: Point) -> float:
        """0 if it is unclear, and NaN if there is no measure."""
        gap = point.measure - self._question.target
        return float(np.sign(gap)) * (not abs(gap) <= _CLEAR * point.mcse)

    def _bracket(self) -> tuple[float, float] | None:
        """The first two values that are surely on either side."""
        clear = [(value, side) for value, point in sorted(self.points.items()) if abs(side := self._side(point)) == 1]
        return next(((low, high) for (low, one), (high, other) in itertools.pairwise(clear) if one != other), None)

    def _out_of_range(self, unclear: list[float]) -> Answer:
        known = sorted((value, point.measure) for value, point in self.points.items() if math.isfinite(point.measure))
        if not known:
            return Answer(None, None, None, "it has no value for this measure")
        if unclear:
            return Answer(
                None,
                min(unclear),
                max(unclear),
                "it is within Monte Carlo error of the target here, and never clearly passes it",
            )
        ends = " to ".join(f"{measure:.3g} at {value:g}" for value, measure in (known[0], known[-1]))
        return Answer(None, None, None, f"the target is out of range: it goes from {ends}")

    def _close_in(self, low: float, high: float, replicates: int) -> Steps:
        """The sure bracket only shrinks, so a curve that is far from straight is still closed in on."""
        question = self._question
        near, estimate = (low, high), (math.nan, math.nan, math.nan)
        for _ in range(_MOST_ROUNDS):
            low, high = self._bracket() or (low, high)
            bottom, top = question.scaled(low), question.scaled(high)
            estimate = self._root(*near)
            if not bottom <= estimate[0] <= top:
                estimate = (bottom + top) / 2, bottom, top
            root, below, above = estimate[0], max(estimate[1], bottom), min(estimate[2], top)
            value, reach = question.unscaled(root), (above - below) / 2
            allowed = question.precision * (
                1 if question.lowest > 0 else max(abs(value), (question.highest - question.lowest) / 10)
            )
            span = question.scaled(near[1]) - question.scaled(near[0])
            is_straight = span <= 16 * allowed or (question.is_whole and near[1] - near[0] <= 1)
            is_settled = (reach <= allowed and is_straight and near[0] <= value <= near[1]) or (
                question.is_whole and high - low <= 1
            )
            if is_settled or (replicates >= question.most_replicates and span <= 12 * reach):
                return self._answer(
                    root, below, above, "" if is_settled else "it is less precise than was asked; allow more replicates"
                )
            growth = max(1.0, min(_MOST_GROWTH, 1.15 * (reach / allowed) ** 2))
            replicates = min(question.most_replicates, math.ceil(replicates * growth))
            offset = min(max(5 * reach / math.sqrt(growth), 2 * allowed, span / 16), (top - bottom) / 4)
            near = self._pair(root, offset)
            self.points |= yield dict.fromkeys(near, replicates)
        return Answer(None, low, high, "the search did not converge")

    def _pair(self, root: float, offset: float) -> tuple[float, float]:
        question = self._question
        low, high = question.unscaled(root - offset), question.unscaled(root + offset)
        if question.is_whole and round(low) == round(high):
            low = min(math.floor(question.unscaled(root)), question.highest - 1)
            return low, low + 1
        return question.tidy(low), question.tidy(high)

    def _root(self, low: float, high: float) -> tuple[float, float, float]:
        """On the search's scale, with its interval: from the points between two values, and those close by."""
        question = self._question
        ends = question.scaled(low), question.scaled(high)
        slack = 0 if question.is_whole and high - low <= 1 else 0.4 * (ends[1] - ends[0])
        rows = [
            (place, point.measure - question.target, point.mcse**2 * point.replicates, point.replicates)
            for value, point in self.points.items()
            if ends[0] - slack <= (place := question.scaled(value)) <= ends[1] + slack
            and math.isfinite(point.measure + point.mcse)
        ]
        if len(rows) < 2:
            return math.nan, math.nan, math.nan
        places, gaps, variances, counts = np.array(rows).T
        centre = np.average(places, weights=counts)
        level, spread = np.average(gaps, weights=counts), counts @ (places - centre) ** 2
        slope, variance = counts @ ((places - centre) * gaps) / spread, np.average(variances, weights=counts)
        # The interval has the offsets t at which (level + slope · t)² ≤ critical² · its variance.
        a = slope**2 - _CRITICAL**2 * variance / spread
        if not a > 0:
            return centre - level / slope if slope else math.nan, -math.inf, math.inf
        half = math.sqrt(max(0.0, (level * slope) ** 2 - a * (level**2 - _CRITICAL**2 * variance / counts.sum())))
        return centre - level / slope, centre + (-level * slope - half) / a, centre + (-level * slope + half) / a

    def _answer(self, root: float, below: float, above: float, note: str) -> Answer:
        """A whole number is the first at which the target is passed."""
        value, low, high = map(self._question.unscaled, (root, below, above))
        if self._question.is_whole:
            return Answer(math.ceil(value - 1e-9), math.floor(low + 1e-9), math.ceil(high - 1e-9), note)
        return Answer(value, low, high, note)
