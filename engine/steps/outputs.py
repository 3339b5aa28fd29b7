"""What a step gives for some replicates: data or estimates, and the errors and warnings that it met."""

import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rhosim.engine.steps.columns import Column, Positions
from rhosim.estimators.jit import Integers

UNNAMED = ""  # the estimand of a result that names none
IN_THE_MODEL, IN_THE_STEP = "in the model", "in the step"  # begin the reason for a trouble that is not the estimator's
_DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
_LONGEST_REASON = 200


class Estimate(NamedTuple):
    """What an estimator found. In the block form each field is an array with one entry a replicate.

    `status` is "boundary" for an estimate on the edge of its range, or the reason why there is none.
    """

    estimate: Any = None
    se: Any = None
    ci_low: Any = None
    ci_high: Any = None
    p_value: Any = None
    status: Any = None


class Data(NamedTuple):
    """The quantities of replicates that all have the same ones."""

    replicates: Integers
    columns: Mapping[str, Column]

    def take(self, positions: Positions) -> Data:
        return Data(self.replicates[positions], {name: one.take(positions) for name, one in self.columns.items()})


class Estimates(NamedTuple):
    """One estimand's estimates, in replicates that all give the same fields. Each field is an array or None."""

    replicates: Integers
    estimand: str
    fields: Estimate

    def take(self, positions: Positions) -> Estimates:
        fields = Estimate._make(None if values is None else values[positions] for values in self.fields)
        return Estimates(self.replicates[positions], self.estimand, fields)


@dataclass(slots=True)
class Output:
    """Each replicate is in `errors`, with the reason, or else in `data` or `estimates`."""

    data: list[Data] = field(default_factory=list)
    estimates: list[Estimates] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    warnings: list[tuple[int, str]] = field(default_factory=list)
    first_error: BaseException | None = None
    seconds: float = 0.0  # of its step, and of the reductions behind it

    def inherit_troubles(self, other: Output) -> None:
        self.errors.update(other.errors)
        self.warnings += other.warnings
        self.first_error = self.first_error or other.first_error

    def extend(self, other: Output) -> None:
        self.data += other.data
        self.estimates += other.estimates
        self.seconds += other.seconds
        self.inherit_troubles(other)

    def between(self, start: int, stop: int) -> Output:
        """The output for the replicates from `start` up to `stop`."""

        def positions(replicates: Integers) -> slice:
            return slice(*replicates.searchsorted((start, stop)))

        data = (one.take(positions(one.replicates)) for one in self.data)
        estimates = (one.take(positions(one.replicates)) for one in self.estimates)
        errors = {replicate: text for replicate, text in self.errors.items() if start <= replicate < stop}
        return Output(
            [one for one in data if len(one.replicates)],
            [one for one in estimates if len(one.replicates)],
            errors,
            [(replicate, text) for replicate, text in self.warnings if start <= replicate < stop],
            self.first_error if errors else None,
        )


def reason_for(error: BaseException) -> str:
    """One line that names an exception or warning, the same whichever decimal numbers it quotes."""
    message = _DECIMAL.sub("#", " ".join(str(error)[: 4 * _LONGEST_REASON].split()))
    return f"{type(error).__name__}: {message}".removesuffix(": ")[:_LONGEST_REASON]


def users_traceback(error: BaseException | None) -> str:
    if error is None:
        return ""
    report = traceback.TracebackException.from_exception(error)
    engine = Path(__file__).parent.parent
    report.stack[:] = [frame for frame in report.stack if engine not in Path(frame.filename).parents]
    return "".join(report.format())


def without(replicates: Integers, errors: Mapping[int, str]) -> Integers:
    return replicates[~np.isin(replicates, list(errors))] if errors else replicates
