"""`Estimate` in compiled code, where every branch must return the same type.

Its numbers are all floats there and its status is text. What was not given is a NaN with bits of its own.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from rhosim.engine.steps.forms.gathering import add_estimates
from rhosim.engine.steps.outputs import Estimate, Estimates, Output
from rhosim.estimators.jit import Floats, Integers, jit_in_callers, jit_inline

FIELDS = 5
_NOT_GIVEN_BITS, _NOT_RETURNED_BITS = 0x7FF8_0000_0000_0A01, 0x7FF8_0000_0000_0A02
NOT_GIVEN, NOT_RETURNED = np.array([_NOT_GIVEN_BITS, _NOT_RETURNED_BITS]).view(np.float64).tolist()
# A replicate's pattern has a bit for each field that is given.
HAS_STATUS, NOTHING = 1 << FIELDS, 1 << (FIELDS + 1)
Number = float | None


@jit_in_callers
def uniform_estimate(
    estimate: Number = None,
    se: Number = None,
    ci_low: Number = None,
    ci_high: Number = None,
    p_value: Number = None,
    status: str | None = None,
) -> Estimate:
    """Stands for `Estimate` in a user's compiled function."""
    return Estimate(_number(estimate), _number(se), _number(ci_low), _number(ci_high), _number(p_value), _text(status))


@jit_in_callers
def block_estimate(
    estimate: object = None,
    se: object = None,
    ci_low: object = None,
    ci_high: object = None,
    p_value: object = None,
    status: object = None,
) -> Estimate:
    """Stands for `Estimate` in the block form, since Numba cannot fill in a tuple's defaults."""
    return Estimate(estimate, se, ci_low, ci_high, p_value, status)


def as_estimate(value: Estimate | Number) -> Estimate:
    return value if isinstance(value, Estimate) else uniform_estimate(value)


@overload(as_estimate)
def _compiled_as_estimate(value):  # type: ignore[no-untyped-def]
    if isinstance(value, types.Optional) and is_estimate(value.type):
        return lambda value: uniform_estimate(np.nan) if value is None else uniform_estimate(*value)
    if is_estimate(value):
        return lambda value: uniform_estimate(*value)
    return (lambda value: uniform_estimate(value)) if is_number(value) else None


def is_estimate(kind: object) -> bool:
    return getattr(kind, "instance_class", None) is Estimate


def is_number(kind: Any) -> bool:
    kind = kind.type if isinstance(kind, types.Optional) else kind
    return isinstance(kind, types.Integer | types.Float | types.Boolean | types.NoneType)


def _number(value: float | None) -> float:
    return NOT_GIVEN if value is None else float(value)


@overload(_number, inline="always")
def _compiled_number(value):  # type: ignore[no-untyped-def]
    if value is None or isinstance(value, types.NoneType | types.Omitted):
        return lambda value: NOT_GIVEN
    if isinstance(value, types.Optional):
        return lambda value: NOT_GIVEN if value is None else value + 0.0
    return (lambda value: np.float64(value)) if is_number(value) else None


def _text(status: str | None) -> str:
    return status or ""


@overload(_text)
def _compiled_text(status):  # type: ignore[no-untyped-def]
    if status is None or isinstance(status, types.NoneType | types.Omitted):
        return lambda status: ""
    if isinstance(status, types.Optional):
        return lambda status: "" if status is None else _text(status.strip(""))
    return (lambda status: status) if isinstance(status, types.UnicodeType) else None


@jit_inline
def store(found: Estimate, numbers: Floats, patterns: NDArray[np.uint8], position: int) -> bool:
    """Returns whether it has a status."""
    pattern = 0
    for field, value in enumerate((found.estimate, found.se, found.ci_low, found.ci_high, found.p_value)):
        numbers[field, position] = value
        if np.float64(value).view(np.int64) != _NOT_GIVEN_BITS:
            pattern |= 1 << field
    if len(found.status) > 0:
        pattern |= HAS_STATUS
    is_returned = np.float64(found.estimate).view(np.int64) != _NOT_RETURNED_BITS
    patterns[position] = pattern if is_returned else NOTHING
    return pattern >= HAS_STATUS


def gather_stored(
    estimand: str,
    replicates: Integers,
    numbers: Floats,
    patterns: NDArray[np.uint8],
    statuses: list[str],
    output: Output,
) -> None:
    """`statuses` are those of the replicates that have one, in order."""
    texts = None
    if statuses:
        texts = np.full(len(replicates), "", dtype=object)
        texts[(patterns & HAS_STATUS) > 0] = statuses
        patterns = patterns & ~np.uint8(HAS_STATUS)
    lowest, highest = int(patterns.min()), int(patterns.max())
    for pattern in [lowest] if lowest == highest else np.flatnonzero(np.bincount(patterns)).tolist():
        if pattern != NOTHING:
            fields = [numbers[field] if pattern >> field & 1 else None for field in range(FIELDS)]
            estimates = Estimates(replicates, estimand, Estimate._make([*fields, texts]))
            add_estimates(
                estimates if lowest == highest else estimates.take(np.flatnonzero(patterns == pattern)), output
            )


def in_python(found: object) -> object:
    """With None for what was not given; or None itself, for an estimand that was not returned."""
    if not isinstance(found, Estimate):
        return found
    bits = np.array(found[:FIELDS], dtype=np.float64).view(np.int64)
    numbers = [None if given == _NOT_GIVEN_BITS else value for value, given in zip(found, bits, strict=False)]
    return None if bits[0] == _NOT_RETURNED_BITS else Estimate._make([*numbers, found.status])
