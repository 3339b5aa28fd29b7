"""What an estimator returned for a block of replicates, brought into one shape."""

import re
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rhosim.engine.steps.definitions import Estimate

OK, BOUNDARY, NOT_FINITE = "ok", "boundary", "no finite estimate"
Estimates = dict[str, Estimate]
_NOTHING = Estimate()
_DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
_LONGEST_REASON = 200


@dataclass
class Outcome:
    """Estimates by estimand, as arrays; and exceptions and warnings by replicate number."""

    replicates: range
    estimates: Estimates = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    warnings: list[tuple[int, str]] = field(default_factory=list)
    traceback: str = ""

    def fail(self, replicate: int, error: BaseException) -> None:
        self.errors[replicate] = reason(error)
        self.traceback = self.traceback or users_traceback(error)

    def statuses(self, estimate: Estimate) -> NDArray[np.object_]:
        """For each replicate `ok`, `boundary` or the reason for its failure."""
        statuses = np.full(len(self.replicates), OK, dtype=object)
        success = succeeded(estimate, len(statuses))
        statuses[~success] = NOT_FINITE
        if estimate.status is not None:
            given = np.where(success, estimate.status == BOUNDARY, ~np.isin(estimate.status, ("", OK, BOUNDARY)))
            statuses[given] = estimate.status[given]
        for replicate, text in self.errors.items():
            statuses[replicate - self.replicates.start] = text
        return statuses


def succeeded(estimate: Estimate, size: int) -> NDArray[np.bool_]:
    """A replicate succeeds with a finite estimate, or with a p-value where that stands alone."""
    decisive = estimate.p_value if estimate.estimate is None else estimate.estimate
    return np.zeros(size, dtype=bool) if decisive is None else np.isfinite(decisive)


def reason(error: BaseException) -> str:
    """One line that names an exception or warning, the same whichever decimal numbers it quotes."""
    message = _DECIMAL.sub("#", " ".join(str(error)[: 4 * _LONGEST_REASON].split()))
    return f"{type(error).__name__}: {message}".removesuffix(": ")[:_LONGEST_REASON]


def users_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    engine = Path(__file__).parent.parent
    report.stack[:] = [frame for frame in report.stack if engine not in Path(frame.filename).parents]
    return "".join(report.format())


def from_block(result: Any, size: int, estimand: str) -> Estimates:
    if type(result) is Estimate and result[1] is result[2] is result[3] is result[4] is result[5] is None:
        result = result.estimate
    if type(result) is np.ndarray:
        return {estimand: Estimate(_numbers(result, size))}
    return {str(name): _block_estimate(value, size) for name, value in _named(result, estimand).items()}


def from_rows(results: list[Any], estimand: str) -> Estimates:
    """Gather one result a replicate; `None` stands for a replicate that raised."""
    # A bare NaN names no estimand.
    results = [None if isinstance(result, float) and result != result else result for result in results]
    kinds = set(map(type, results)) - {type(None)}
    if not any(hasattr(kind, "items") for kind in kinds):
        return {estimand: _gather(results)} if kinds else {}
    named = [{} if result is None else _named(result, estimand) for result in results]
    names = dict.fromkeys(name for result in named for name in result)
    return {str(name): _gather([result.get(name) for result in named]) for name in names}


def join(outcomes: Sequence[Outcome]) -> Outcome:
    """One outcome from those of consecutive ranges."""
    if len(outcomes) == 1:
        return outcomes[0]
    joined = Outcome(range(outcomes[0].replicates.start, outcomes[-1].replicates.stop))
    sizes = [len(outcome.replicates) for outcome in outcomes]
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.estimates):
        *numbers, status = zip(*(outcome.estimates.get(name, _NOTHING) for outcome in outcomes), strict=True)
        joined.estimates[name] = Estimate._make(
            [*(_chain(n, sizes, np.nan) for n in numbers), _chain(status, sizes, "")]
        )
    for outcome in outcomes:
        joined.errors |= outcome.errors
        joined.warnings += outcome.warnings
        joined.traceback = joined.traceback or outcome.traceback
    return joined


def _chain(arrays: Sequence[Any], sizes: list[int], blank: Any) -> Any:
    if all(array is None for array in arrays):
        return None
    return np.concatenate([np.full(n, blank) if a is None else a for a, n in zip(arrays, sizes, strict=True)])


def _named(result: Any, estimand: str) -> dict[Any, Any]:
    return dict(result.items()) if hasattr(result, "items") else {estimand: result}


def _gather(results: list[Any]) -> Estimate:
    size = len(results)
    if Estimate not in set(map(type, results)):
        return Estimate(_numbers(results, size))
    *numbers, status = zip(*(r if type(r) is Estimate else (r, *_NOTHING[1:]) for r in results), strict=True)
    columns = [None if all(value is None for value in column) else _numbers(column, size) for column in numbers]
    return Estimate._make([*columns, np.array([str(text or "") for text in status]) if any(status) else None])


def _block_estimate(value: Any, size: int) -> Estimate:
    *numbers, status = value if isinstance(value, Estimate) else Estimate(value)
    columns = [None if column is None else _numbers(column, size) for column in numbers]
    return Estimate._make([*columns, None if status is None else np.broadcast_to(np.asarray(status, str), size)])


def _numbers(values: Any, size: int) -> NDArray[np.float64]:
    numbers = np.asarray(values)
    if numbers.shape == (size,) and numbers.dtype.kind in "fiubO":
        return np.ascontiguousarray(numbers, dtype=np.float64)
    raise TypeError("an estimator must give each replicate a number, a rhosim.Estimate, or a mapping of them by name")
