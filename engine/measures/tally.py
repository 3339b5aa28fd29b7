"""From an estimator's outcome in a block to accumulators.

A series is one estimator in one cell. It has a track, an accumulator of some x and y, for each thing that occurs:

    kind       x                               y
    estimate   the estimate                    the truth, if that is constant
    value      the estimate, with no truth
    error      estimate - truth                the truth, if that varies
    relative   error / truth, if that varies
    se         the error                       the squared standard error
    coverage   1 if the interval holds the truth
    interval   1 for each interval
    width      the interval's width
    test       1 if the null value is rejected
    contrast   estimate - baseline's estimate  the baseline's error
    boundary, failure, warning: the numbers of the replicates, by reason

Without a truth, the estimate stands for its error.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rhosim.engine.measures import moments
from rhosim.engine.steps.definitions import Estimate
from rhosim.engine.steps.graph import Program
from rhosim.engine.steps.outcomes import BOUNDARY, OK, Outcome, succeeded
from rhosim.estimators.jit import Floats

Truth = float | Floats | None
ANY_ESTIMAND = ""
MOST_REASONS = 12  # in a block; messages that quote the data would otherwise each make a track


class Label(NamedTuple):
    kind: str
    estimand: str
    reason: str = ""


class Tally:
    """The tracks of one series: for each, the blocks in which it occurs and their accumulators."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.tracks: dict[tuple[str, str, str], list[tuple[int, Floats]]] = defaultdict(list)
        self._block = 0

    def add(self, block: int, outcome: Outcome, truths: Mapping[str, Truth], baseline: Outcome | None) -> None:
        self._block = block
        for name, estimate in outcome.estimates.items():
            truth = truths.get(name)
            if not self._add_estimates(name, estimate.estimate, truth) or estimate.status is not None:
                self._add_statuses(name, outcome, estimate)
            if estimate.se is not None or estimate.ci_low is not None or estimate.p_value is not None:
                self._add_inference(name, estimate, truth, succeeded(estimate, len(outcome.replicates)))
            if baseline and name in baseline.estimates:
                self._add_contrast(name, estimate.estimate, baseline.estimates[name].estimate, truth)
        if outcome.errors:
            self._add_notes("failure", ANY_ESTIMAND, outcome.errors.items())
        if outcome.warnings:
            self._add_notes("warning", ANY_ESTIMAND, dict.fromkeys(outcome.warnings))
        if not outcome.estimates:
            self._add_statuses(ANY_ESTIMAND, outcome, Estimate())

    def _add_estimates(self, name: str, values: Floats | None, truth: Truth) -> bool:
        if values is None:
            return False
        if not isinstance(truth, np.ndarray):
            return self._one("value" if truth is None else "estimate", name, values, truth or 0.0)
        with np.errstate(all="ignore"):
            self._two("error", name, values, truth, -1.0)
            if np.all(truth != 0):
                self._one("relative", name, (values - truth) / truth)
        return self._one("value", name, values)

    def _add_statuses(self, name: str, outcome: Outcome, estimate: Estimate) -> None:
        first = outcome.replicates.start
        success = succeeded(estimate, len(outcome.replicates))
        if estimate.status is not None:
            self._one("boundary", name, first + np.flatnonzero(success & (estimate.status == BOUNDARY)).astype(float))
            remarked = np.flatnonzero(success & ~np.isin(estimate.status, ("", OK, BOUNDARY))).tolist()
            self._add_notes("warning", name, ((first + i, f"status: {estimate.status[i]}") for i in remarked))
        if not success.all():
            statuses = outcome.statuses(estimate)
            failed = (first + np.flatnonzero(~success)).tolist()
            self._add_notes("failure", name, ((i, statuses[i - first]) for i in failed if i not in outcome.errors))

    def _add_inference(self, name: str, estimate: Estimate, truth: Truth, success: NDArray[np.bool_]) -> None:
        rejected = np.full(len(success), np.nan)
        with np.errstate(all="ignore"):
            if estimate.se is not None and estimate.estimate is not None:
                self._two("se", name, estimate.estimate - (0.0 if truth is None else truth), estimate.se**2)
            if estimate.ci_low is not None and estimate.ci_high is not None:
                low, high, null = estimate.ci_low, estimate.ci_high, self.program.null_value
                given = success & (low <= high)
                self._one("interval", name, np.ones(np.count_nonzero(given)))
                self._one("width", name, (high - low)[given])
                if truth is not None:
                    covered = (low <= truth) & (truth <= high)
                    self._one("coverage", name, covered[given & np.isfinite(truth)].astype(float))
                rejected[given] = ((null < low) | (high < null))[given]
            if estimate.p_value is not None:
                given = success & np.isfinite(estimate.p_value)
                # Rounded, so that at a level of 0.95 a p-value of exactly 0.05 is judged against 0.05.
                rejected[given] = estimate.p_value[given] <= round(1 - self.program.level, 12)
        self._one("test", name, rejected)

    def _add_contrast(self, name: str, values: Floats | None, baseline: Floats | None, truth: Truth) -> None:
        if values is None or baseline is None:
            return
        if isinstance(truth, np.ndarray):
            with np.errstate(all="ignore"):
                self._two("contrast", name, values - baseline, baseline - truth)
        elif (state := self._two("contrast", name, values, baseline, -1.0)) is not None:
            state[moments.MEAN_Y] -= truth or 0.0

    def _add_notes(self, kind: str, name: str, notes: Iterable[tuple[int, str]]) -> None:
        replicates: dict[str, list[int]] = defaultdict(list)
        for replicate, text in notes:
            known = text in replicates or len(replicates) < MOST_REASONS
            replicates[text if known else f"{text.partition(':')[0]}: (other messages)"].append(replicate)
        for text, numbers in replicates.items():
            self._one(kind, name, np.array(numbers, dtype=float), reason=text)

    def _one(self, kind: str, name: str, x: Floats, y: float = 0.0, reason: str = "") -> bool:
        """Track the finite values of x. Returns whether all were."""
        state = np.empty(moments.WIDTH)
        all_finite = len(x) > 0 and moments.of_one(x, y, state)
        if not all_finite:
            if not len(x := x[np.isfinite(x)]):
                return False
            moments.of_one(x, y, state)
        self.tracks[kind, name, reason].append((self._block, state))
        return all_finite

    def _two(self, kind: str, name: str, x: Floats, y: Floats, y_in_x: float = 0.0) -> Floats | None:
        state = np.empty(moments.WIDTH)
        if not moments.of_two(x, y, y_in_x, state):
            if not (finite := np.isfinite(x) & np.isfinite(y)).any():
                return None
            moments.of_two(x[finite], y[finite], y_in_x, state)
        self.tracks[kind, name, ""].append((self._block, state))
        return state


class Kept(NamedTuple):
    """The replicates of one series, estimand and block. A column that is `None` has no values; no status is `ok`."""

    series: int
    estimand: str
    replicates: range
    columns: tuple[Floats | None, ...]
    status: list[str] | None


KEPT_NUMBERS = ("truth", *Estimate._fields[:-1])


def keep(series: int, outcome: Outcome, truths: Mapping[str, Truth]) -> Iterable[Kept]:
    size = len(outcome.replicates)
    for name, estimate in (outcome.estimates or {ANY_ESTIMAND: Estimate()}).items():
        truth, success, status = truths.get(name), succeeded(estimate, size), outcome.statuses(estimate)
        numbers = (None if column is None else np.where(success, column, np.nan) for column in estimate[:-1])
        columns = (None if truth is None else np.full(size, truth), *numbers)
        yield Kept(series, name, outcome.replicates, columns, None if (status == OK).all() else status.tolist())
