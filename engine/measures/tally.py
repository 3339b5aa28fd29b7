"""From an estimator's outcomes to the accumulators of its tracks."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rhosim.engine.measures import moments
from rhosim.engine.measures.parts import Parts, concatenate, highest_bit, longest_blocks, node_around
from rhosim.engine.measures.tracks import ANY_ESTIMAND, Kind, Track
from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.definitions import DEFAULT_ESTIMAND
from rhosim.engine.steps.outcomes import NO_TRUTH, Outcome, Reasons, Vetted
from rhosim.engine.steps.program import Program
from rhosim.estimators.jit import Flags, Floats, Integers

Truth = float | Floats | None
BETWEEN_REASONS = "; "


class Tally:
    """The tracks of one series: for each, the first replicate and the accumulator of each span in which it occurs.

    Our own estimators give the same fields in every replicate. One that `is_irregular` may not, so the fields that
    its successes lack are noted too.
    """

    def __init__(self, program: Program, is_irregular: bool) -> None:
        self.tracks: dict[tuple[str, str, str], list[tuple[int, Floats]]] = defaultdict(list)
        self._program, self._is_irregular = program, is_irregular
        self._block_size = program.block_size
        self._first = 0

    def add(self, outcome: Outcome, truths: Truths, baseline: Outcome | None) -> None:
        self._first = outcome.replicates.start
        for name in outcome.returned:
            # An estimate that names no estimand, where all the truths have names, has lost its truth.
            truth = truths.get(name, np.nan if truths and name == DEFAULT_ESTIMAND else None)
            values = None if self._is_irregular else outcome.only_numbers(name)
            if values is None or type(truth) is not float or truth != truth or not self._add_whole(name, values, truth):
                values = self._add_vetted(name, outcome.vetted(name), truth)
            if values is not None and baseline and name in baseline.returned:
                self._add_contrast(name, values, baseline.estimates(name), truth)
            if baseline and outcome.has_verdicts(name) and baseline.has_verdicts(name):
                self._add_paired_shares(name, outcome.vetted(name), baseline.vetted(name), truth)
        if not outcome.returned:
            for name, truth in truths.items():
                self._one(Kind.TRUTH, name, np.full(len(outcome.replicates), truth))
        self._note_reasons(Kind.FAILURE, ANY_ESTIMAND, outcome.errors)
        self._note_reasons(Kind.WARNING, ANY_ESTIMAND, outcome.warnings)

    def _add_whole(self, name: str, values: Floats, truth: float) -> bool:
        """The commonest case, in one pass. Adds nothing unless all the values are finite."""
        state = moments.of_blocks(values, None, truth, 0.0, self._block_size)
        if all_finite := state[moments.COUNT] == len(values):
            self.tracks[Kind.ESTIMATE, name, ""].append((self._first, state))
        return bool(all_finite)

    @np.errstate(all="ignore")
    def _add_vetted(self, name: str, vetted: Vetted, truth: Truth) -> Floats | None:
        values, se, low, high, _, _ = vetted.fields
        for lacking, replicates in vetted.lacking.items() if self._is_irregular else ():
            self._note(Kind.SUCCESS, name, replicates, BETWEEN_REASONS.join(lacking))
        if truth is not None and not (known := np.isfinite(truth)).all():
            self._note(Kind.LOST, name, self._numbers(vetted.success & ~known), NO_TRUTH)
            self._note(Kind.TRUTH_EXPECTED, name, np.array([self._first]))
        elif truth is None and self._is_irregular:
            self._note(Kind.LOST, name, self._numbers(vetted.success), NO_TRUTH)
        truth = _if_any_is_known(truth)
        self._note(Kind.ALONE, name, vetted.alone)
        self._note(Kind.BOUNDARY, name, vetted.boundary)
        self._note_reasons(Kind.FAILURE, name, vetted.failures)
        self._note_reasons(Kind.LOST, name, vetted.losses)
        self._note_reasons(Kind.WARNING, name, {f"status: {text}": who for text, who in vetted.remarks.items()})
        if truth is not None and (values is None or not vetted.success.any()):
            self._one(Kind.TRUTH, name, np.full(len(vetted.success), truth))
        if values is not None:
            self._add_estimates(name, values, truth)
        if values is not None and se is not None and truth is None:
            self._two(Kind.SE_WITHOUT_TRUTH, name, values, se**2)
        elif values is not None and se is not None:
            self._two(Kind.SE, name, values - truth, se**2)
        if low is not None and high is not None:
            self._add_intervals(name, low, high)
        if covered := _coverings(vetted, truth):
            self._share(Kind.COVERAGE, name, *covered)
        if decided := decisions(vetted, self._program.level, self._program.null_value):
            self._share(Kind.TEST, name, *decided)
        return values  # type: ignore[no-any-return]

    def _add_estimates(self, name: str, values: Floats, truth: Truth) -> None:
        if isinstance(truth, float):
            self._one(Kind.ESTIMATE, name, values, truth)
            return
        self._one(Kind.VALUE, name, values)
        if truth is not None:
            self._two(Kind.ERROR, name, values, truth, y_in_x=-1.0)
            self._one(Kind.RELATIVE, name, (values - truth) / truth)

    def _add_intervals(self, name: str, low: Floats, high: Floats) -> None:
        given = ~np.isnan(low)
        self._share(Kind.INTERVAL, name, given, given)
        self._one(Kind.WIDTH, name, high - low)

    def _add_paired_shares(self, name: str, own: Vetted, baseline: Vetted, truth: Truth) -> None:
        level, null = self._program.level, self._program.null_value
        pairs = {
            Kind.PAIRED_TEST: (decisions(own, level, null), decisions(baseline, level, null)),
            Kind.PAIRED_COVERAGE: (_coverings(own, truth), _coverings(baseline, truth)),
        }
        for kind, (first, second) in pairs.items():
            if first and second:
                self._one(kind, name, np.where(first.among & second.among, first.hits * 1.0 - second.hits, np.nan))

    def _add_contrast(self, name: str, values: Floats, baseline: Floats | None, truth: Truth) -> None:
        if baseline is None:
            return
        truth = _if_any_is_known(truth)
        if truth is None:
            self._two(Kind.CONTRAST_WITHOUT_TRUTH, name, values, baseline, y_in_x=-1.0)
        elif isinstance(truth, float):
            self._two(Kind.CONTRAST, name, values, baseline, y_in_x=-1.0, less_in_y=truth)
        else:
            with np.errstate(all="ignore"):
                self._two(Kind.CONTRAST, name, values - baseline, baseline - truth)

    def _one(self, kind: Kind, name: str, x: Floats, y: float = 0.0) -> None:
        """Track the finite values of x."""
        self._keep(kind, name, moments.of_blocks(x, None, y, 0.0, self._block_size))

    def _two(self, kind: Kind, name: str, x: Floats, y: Floats, y_in_x: float = 0.0, less_in_y: float = 0.0) -> None:
        self._keep(kind, name, moments.of_blocks(x, y, y_in_x, less_in_y, self._block_size))

    def _keep(self, kind: Kind, name: str, state: Floats) -> None:
        if state[moments.COUNT]:
            self.tracks[kind, name, ""].append((self._first, state))

    def _share(self, kind: Kind, name: str, hits: Flags, among: Flags) -> None:
        if count := np.count_nonzero(among):
            state = np.zeros(moments.WIDTH)
            state[moments.COUNT], state[moments.MEAN_X] = count, np.count_nonzero(hits & among) / count
            self.tracks[kind, name, ""].append((self._first, state))

    def _note(self, kind: Kind, name: str, replicates: Integers, reason: str = "") -> None:
        if len(replicates):
            state = np.zeros(moments.WIDTH)
            state[moments.COUNT] = len(replicates)
            state[moments.LOWEST], state[moments.HIGHEST] = replicates[0], replicates[-1]
            self.tracks[kind, name, reason].append((self._first, state))

    def _note_reasons(self, kind: Kind, name: str, reasons: Reasons) -> None:
        for reason, replicates in reasons.items():
            self._note(kind, name, replicates, reason)

    def _numbers(self, marks: Flags) -> Integers:
        return np.flatnonzero(marks) + self._first


class Hits(NamedTuple):
    hits: Flags
    among: Flags


def decisions(vetted: Vetted, level: float, null: float) -> Hits | None:
    """The rejections. A p-value decides; where none was given, an interval does."""
    _, _, low, high, p_value, _ = vetted.fields
    if low is None and p_value is None:
        return None
    tested = rejected = np.zeros(len(vetted.success), dtype=bool)
    if p_value is not None:
        alpha = round(1 - level, 12)  # so that a p-value of exactly 0.05 is judged against 0.05
        tested, rejected = ~np.isnan(p_value), p_value <= alpha
    if low is not None and not tested.all():
        by_interval = ~tested & ~np.isnan(low)
        if vetted.untestable is not None:
            by_interval &= ~vetted.untestable
        tested, rejected = tested | by_interval, rejected | (by_interval & ((null < low) | (high < null)))
    return Hits(rejected, tested)


def _coverings(vetted: Vetted, truth: Truth) -> Hits | None:
    low, high = vetted.fields.ci_low, vetted.fields.ci_high
    if low is None or truth is None:
        return None
    return Hits((low <= truth) & (truth <= high), ~np.isnan(low) & np.isfinite(truth))


def _if_any_is_known(truth: Truth) -> Truth:
    if isinstance(truth, float):
        return truth if abs(truth) < np.inf else None
    return truth if truth is not None and np.isfinite(truth).any() else None


class Tallied(NamedTuple):
    series: int
    tally: Tally
    done: range


def parts_as_tallied(tallies: Iterable[tuple[int, range, Tally]]) -> Parts:
    """Each is of one series, and was given one range of replicates."""
    numbers: dict[tuple[str, str, str], int] = {}
    rows, states = [], []
    for series, replicates, tally in tallies:
        for track, ((_, state),) in tally.tracks.items():
            rows.append((series, numbers.setdefault(track, len(numbers)), replicates.start, replicates.stop))
            states.append(state)
    series_of, track_of, start, stop = np.array(rows, np.int64).reshape(-1, 4).T
    tracks = [Track(str(kind), estimand, reason) for kind, estimand, reason in numbers]
    return Parts(series_of, track_of, start, stop, np.array(states).reshape(-1, moments.WIDTH), tracks)


def parts_of(tallied: Iterable[Tallied], block_size: int) -> Parts:
    """No part reaches across a boundary at which a run to a precision may stop."""
    numbers: dict[tuple[str, str, str], int] = {}
    rows, states = [], []
    for series, tally, done in tallied:
        for track, entries in tally.tracks.items():
            track_number = numbers.setdefault(track, len(numbers))
            for start, state in entries:
                rows.append((series, track_number, start, done.start, done.stop))
                states.append(state)
    if not rows:
        return concatenate([])
    series_of, track_of, starts, firsts, ends = np.array(rows).T
    tracks = [Track(str(kind), estimand, reason) for kind, estimand, reason in numbers]
    unmerged = Parts(series_of, track_of, starts, starts, np.array(states), tracks)
    most = np.minimum(highest_bit(starts // block_size), longest_blocks(block_size))
    node_starts, node_stops = node_around(starts, firsts // block_size, ends // block_size, most, block_size)
    return unmerged.merged(np.arange(len(rows)), node_starts, np.minimum(node_stops, ends), block_size)
