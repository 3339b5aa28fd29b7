"""An estimator's outcome in consecutive replicates, and what of it counts.

The accumulators, the kept replicates and `replay` all take their view from here, so they agree on every count.
"""

import enum
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rhosim.engine.steps.outputs import Estimate, Estimates, Output
from rhosim.estimators import status
from rhosim.estimators.jit import Flags, Floats, Integers

OK, BOUNDARY = str(status.STATUSES[status.OK]), str(status.STATUSES[status.BOUNDARY])
NOT_FINITE, NOT_RETURNED = "no finite estimate", "the estimand was not returned"
NO_ESTIMATE = "a p-value without an estimate"
NO_SE, NO_INTERVAL, NO_P_VALUE, NO_TRUTH = "no standard error", "no interval", "no p-value", "no finite truth"
BAD_SE = "a standard error that is negative or infinite"
BAD_INTERVAL = "an interval whose ends are reversed"
BAD_P_VALUE = "a p-value that is not between 0 and 1"
MOST_REASONS = 12  # in a block; messages that quote the data would otherwise each be counted apart

Reasons = dict[str, Integers]  # the numbers of the replicates that have each


class Trouble(enum.StrEnum):
    FAILURE = "failure"  # there is no estimate
    LOST = "lost"  # there is one, but its standard error, interval, p-value or truth cannot be used
    WARNING = "warning"


class Vetted(NamedTuple):
    """One estimand's fields, with NaN in place of all that does not count.

    A replicate succeeds with a finite estimate, or with a p-value or interval that stands alone. `untestable` marks
    impossible p-values. `remarks` are the statuses of successes, other than `boundary`. `lacking` has the successes by
    the fields that they were not given at all.
    """

    fields: Estimate
    success: Flags
    alone: Integers
    boundary: Integers
    untestable: Flags | None
    failures: Reasons
    remarks: Reasons
    losses: Reasons
    lacking: dict[tuple[str, ...], Integers]


@dataclass(slots=True)
class Outcome:
    """`returned` holds each estimand's estimates as the estimator gave them. `errors` hit all estimands alike."""

    replicates: range
    block_size: int
    returned: dict[str, list[Estimates]]
    errors: Reasons
    warnings: Reasons
    output: Output
    _vetted: dict[str, Vetted] = field(default_factory=dict)

    @property
    def first_error(self) -> BaseException | None:
        return self.output.first_error

    def only_numbers(self, estimand: str) -> Floats | None:
        """The estimates, if every replicate has one and nothing else. Then vetting can wait until one is not finite."""
        first = self.returned[estimand][0]
        estimate, se, low, high, p_value, statuses = first.fields
        is_bare = se is None and low is None and high is None and p_value is None and statuses is None
        return estimate if is_bare and len(first.replicates) == len(self.replicates) else None

    def has_verdicts(self, estimand: str) -> bool:
        """Whether there are intervals or p-values."""
        return any(values is not None for one in self.returned.get(estimand, ()) for values in one.fields[2:5])

    def estimates(self, estimand: str) -> Floats | None:
        """NaN or infinite in the replicates that failed."""
        return self._spread([(one.replicates, one.fields.estimate) for one in self.returned.get(estimand, ())])

    def blocks_with(self, estimand: str) -> Flags:
        """For each of its blocks, whether the estimand is returned in it."""
        return self._blocks_with(self._marked(piece.replicates for piece in self.returned[estimand]))

    def vetted(self, estimand: str) -> Vetted:
        if estimand not in self._vetted:
            with np.errstate(invalid="ignore"):
                self._vetted[estimand] = self._vet(self.returned[estimand])
        return self._vetted[estimand]

    def _vet(self, pieces: list[Estimates]) -> Vetted:
        numbered = [(piece.replicates, _closed(piece.fields)) for piece in pieces]
        estimate, se, low, high, p_value = (
            self._spread([(replicates, fields[index]) for replicates, fields in numbered]) for index in range(5)
        )
        success = np.zeros(len(self.replicates), dtype=bool) if estimate is None else np.isfinite(estimate)
        stands_alone = self._marked(piece.replicates for piece in pieces if piece.fields.estimate is None)
        untestable = None if p_value is None else (p_value < 0) | (p_value > 1)
        if p_value is not None and untestable is not None:
            success |= stands_alone & ~untestable & ~np.isnan(p_value)
        if low is not None and high is not None:
            success |= stands_alone & (low <= high) & (low < np.inf) & (high > -np.inf)
        boundary, remarks, stated = self._statuses(pieces, success)
        failures = self._failures(pieces, success, stated, None if untestable is None else stands_alone & untestable)
        losses: Reasons = {}
        lacking = self._lacking(pieces, success)

        def usable(values: Floats, good: Flags, missing: Flags, why_missing: str, why_bad: str) -> Floats:
            counts = good & success
            if counts.all():
                return values
            not_given = self._marked(numbers for reasons, numbers in lacking.items() if why_missing in reasons)
            for why, hit in ((why_missing, missing & ~not_given), (why_bad, ~good & ~missing)):
                if len(numbers := self._numbers(hit & success)):
                    losses[why] = numbers
            return np.where(counts, values, np.nan)

        if estimate is not None and not success.all():
            estimate = np.where(success, estimate, np.nan)
        if se is not None:
            se = usable(se, (se >= 0) & (se < np.inf), np.isnan(se), NO_SE, BAD_SE)
        if low is not None and high is not None:
            ordered = (low <= high) & (low < np.inf) & (high > -np.inf)
            low = usable(low, ordered, np.isnan(low) | np.isnan(high), NO_INTERVAL, BAD_INTERVAL)
            high = np.where(np.isnan(low), np.nan, high)
        if p_value is not None:
            p_value = usable(p_value, (p_value >= 0) & (p_value <= 1), np.isnan(p_value), NO_P_VALUE, BAD_P_VALUE)
        fields = Estimate(estimate, se, low, high, p_value)
        alone = self._numbers(success & stands_alone)
        return Vetted(fields, success, alone, boundary, untestable, failures, remarks, losses, lacking)

    def _lacking(self, pieces: list[Estimates], success: Flags) -> dict[tuple[str, ...], Integers]:
        groups: dict[tuple[str, ...], list[Integers]] = defaultdict(list)
        for replicates, _, fields in pieces:
            interval = fields.ci_high if fields.ci_low is None else fields.ci_low
            given = {NO_ESTIMATE: fields.estimate, NO_SE: fields.se, NO_INTERVAL: interval, NO_P_VALUE: fields.p_value}
            groups[tuple(reason for reason, values in given.items() if values is None)].append(replicates)
        return {reasons: self._numbers(self._marked(group) & success) for reasons, group in groups.items()}

    def _statuses(self, pieces: list[Estimates], success: Flags) -> tuple[Integers, Reasons, Reasons]:
        """The successes on the boundary, the statuses of other successes, and those of failures."""
        on_the_edge: list[Integers] = [np.empty(0, np.int64)]
        remarks: list[tuple[int, str]] = []
        reasons: list[tuple[int, str]] = []
        for replicates, _, fields in pieces:
            if fields.status is not None:
                stated = np.flatnonzero((fields.status != "") & (fields.status != OK))
                numbers, texts = replicates[stated], fields.status[stated]
                succeeded, is_boundary = success[numbers - self.replicates.start], texts == BOUNDARY
                on_the_edge.append(numbers[succeeded & is_boundary])
                for notes, wanted in ((remarks, succeeded & ~is_boundary), (reasons, ~succeeded & ~is_boundary)):
                    notes += zip(numbers[wanted].tolist(), texts[wanted].tolist(), strict=True)
        boundary = np.sort(np.concatenate(on_the_edge))
        return boundary, by_reason(remarks, self.block_size), by_reason(reasons, self.block_size)

    def _failures(self, pieces: list[Estimates], success: Flags, stated: Reasons, bad_p_value: Flags | None) -> Reasons:
        if success.all():
            return {}
        returned = self._marked(piece.replicates for piece in pieces)
        # A block in which it never occurs is left out, as it would be if it were run by itself.
        in_blocks_with_it = np.repeat(self._blocks_with(returned), self.block_size)[: len(returned)]
        unexplained = ~success & in_blocks_with_it & ~self._marked([*stated.values(), *self.errors.values()])
        causes = {NOT_RETURNED: ~returned, BAD_P_VALUE: bad_p_value}
        failures = dict(stated)
        for why, hit in (causes | {NOT_FINITE: unexplained}).items():
            if hit is not None and len(numbers := self._numbers(hit & unexplained)):
                failures[why] = np.union1d(failures[why], numbers) if why in failures else numbers
                unexplained &= ~hit
        return failures

    def _spread(self, pieces: Sequence[tuple[Integers, Floats | None]]) -> Floats | None:
        """One array over all the replicates, or None where no piece has values."""
        given = [(replicates, values) for replicates, values in pieces if values is not None]
        if not given:
            return None
        if len(given[0][0]) == len(self.replicates):
            return given[0][1]
        if np.array_equal(
            np.concatenate([replicates for replicates, _ in given]),
            np.arange(self.replicates.start, self.replicates.stop),
        ):
            return np.concatenate([values for _, values in given])
        spread = np.full(len(self.replicates), np.nan)
        for replicates, values in given:
            spread[replicates - self.replicates.start] = values
        return spread

    def _blocks_with(self, marks: Flags) -> Flags:
        return np.logical_or.reduceat(marks, np.arange(0, len(marks), self.block_size))

    def _marked(self, groups: Iterable[Integers]) -> Flags:
        marks = np.zeros(len(self.replicates), dtype=bool)
        for numbers in groups:
            first = numbers[0] - self.replicates.start if len(numbers) else 0
            are_consecutive = len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1
            marks[slice(first, first + len(numbers)) if are_consecutive else numbers - self.replicates.start] = True
        return marks

    def _numbers(self, marks: Flags) -> Integers:
        return np.flatnonzero(marks) + self.replicates.start


def outcome_of(output: Output, replicates: range, block_size: int) -> Outcome:
    returned: dict[str, list[Estimates]] = {}
    for estimates in output.estimates:
        returned.setdefault(estimates.estimand, []).append(estimates)
    errors = by_reason(output.errors.items(), block_size) if output.errors else {}
    warnings = by_reason(set(output.warnings), block_size) if output.warnings else {}
    return Outcome(replicates, block_size, returned, errors, warnings, output)


def by_reason(notes: Iterable[tuple[int, str]], block_size: int) -> Reasons:
    numbers: dict[str, list[int]] = defaultdict(list)
    for replicate, text in notes:
        numbers[text].append(replicate)
    if len(numbers) > MOST_REASONS:
        in_order = sorted((replicate, text) for text, replicates in numbers.items() for replicate in replicates)
        numbers = defaultdict(list)
        met_in_block: dict[int, set[str]] = defaultdict(set)
        for replicate, text in in_order:
            met = met_in_block[replicate // block_size]
            if text not in met and len(met) == MOST_REASONS:
                text = f"{text.partition(':')[0]}: (other messages)" if ":" in text else "(other statuses)"
            else:
                met.add(text)
            numbers[text].append(replicate)
    return {text: np.unique(replicates) for text, replicates in numbers.items()}


def _closed(fields: Estimate) -> Estimate:
    """An interval with one end given is open at the other."""
    if fields.ci_low is None and fields.ci_high is not None:
        return fields._replace(ci_low=np.full(len(fields.ci_high), -np.inf))
    if fields.ci_high is None and fields.ci_low is not None:
        return fields._replace(ci_high=np.full(len(fields.ci_low), np.inf))
    return fields
