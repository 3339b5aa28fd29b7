"""From what a function returned to columns and estimates."""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from rhosim.engine.errors import InputError
from rhosim.engine.steps.columns import Column, Listed, Nested, Shared, Stacked, members_of
from rhosim.engine.steps.definitions import Step
from rhosim.engine.steps.fallback import gave_something
from rhosim.engine.steps.forms.guards import fail
from rhosim.engine.steps.outcomes import BAD_P_VALUE, BOUNDARY, NOT_FINITE, OK
from rhosim.engine.steps.outputs import UNNAMED, Data, Estimate, Estimates, Output
from rhosim.estimators.jit import Floats, Integers

MOST_ESTIMANDS = 1000
_NONE = type(None)
_FLOAT = np.dtype(np.float64)


class ShapeError(TypeError):
    """A function returned what its form cannot take."""


def refuse_too_many_estimands(count: int, whose: str) -> None:
    if count > MOST_ESTIMANDS:
        raise InputError(f"{whose} returned over {MOST_ESTIMANDS:,} estimands; their names must not vary with the data")


def gather_each(step: Step, replicates: Integers, results: list[Any], output: Output) -> None:
    """Add one result a replicate to the output."""
    if step.is_estimator:
        _gather_estimates(step, replicates, results, output)
    elif step.is_users:
        _gather_named_data(step, replicates, results, output)
    else:
        columns = [results] if len(step.gives) == 1 else zip(*results, strict=True)
        output.data.append(Data(replicates, dict(zip(step.gives, map(Listed, columns), strict=True))))


def gather_stacked(step: Step, replicates: Integers, result: Any) -> Output:
    """The output of a vectorised step. Raises ShapeError."""
    count = len(replicates)
    if step.is_estimator:
        if isinstance(result, np.ndarray | Estimate):
            return Output([], [Estimates(replicates, UNNAMED, _stacked_fields(result, count))])
        is_named = hasattr(result, "items") and getattr(result, "ndim", None) != 1  # pandas' Series has items too
        named = result.items() if is_named else [(UNNAMED, result)]
        estimates = [Estimates(replicates, str(name), _stacked_fields(value, count)) for name, value in named]
        refuse_too_many_estimands(len(estimates), f"'{step.name}'")
        return Output([], estimates) if estimates else Output(errors=dict.fromkeys(replicates.tolist(), NOT_FINITE))
    if step.is_users:
        columns = {name: _users_column(name, result[name], count) for name in _names_of(result)}
    else:
        values = zip(step.gives, [result] if len(step.gives) == 1 else result, strict=True)
        columns = {name: Stacked(value) if isinstance(value, np.ndarray) else Shared(value) for name, value in values}
    return Output([Data(replicates, columns)])


def as_numbers(values: object, count: int) -> Floats:
    if type(values) is np.ndarray and values.dtype == _FLOAT and values.shape == (count,):
        return np.ascontiguousarray(values)
    numbers = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else np.asarray(values)
    if count == 1 and numbers.ndim == 0:  # as `squeeze` leaves it
        numbers = numbers.reshape(1)
    if numbers.shape == (count,) and numbers.dtype.kind in "fiubO":
        return np.ascontiguousarray(numbers, dtype=np.float64)
    raise ShapeError("an estimator must give each replicate a number, a rhosim.Estimate, or a mapping of them by name")


def _stacked_fields(value: object, count: int) -> Estimate:
    if not isinstance(value, Estimate):
        return Estimate(as_numbers(value, count))
    estimate, se, low, high, p_value = [None if one is None else as_numbers(one, count) for one in value[:-1]]
    if value.status is None:
        return Estimate(estimate, se, low, high, p_value)
    statuses = np.broadcast_to(value.status, count)
    return Estimate(estimate, se, low, high, p_value, statuses if statuses.dtype.kind == "U" else _texts(statuses))


def _texts(statuses: Sequence[object] | np.ndarray) -> np.ndarray:
    return np.array([str(status or "") for status in statuses], dtype=object)


def _users_column(name: str, value: Any, count: int) -> Column:
    if isinstance(value, tuple | Mapping) and len(value):
        return Nested(value, [_users_column(name, member, count) for member in members_of(value)])
    if isinstance(value, list) or np.ndim(value):
        if len(value) != count:
            raise ShapeError(f"in the block form '{name}' needs one entry for each of the `size` replicates")
        return Listed(value) if isinstance(value, list) else Stacked(np.asanyarray(value))
    if any(np.shape(member)[:1] == (count,) for member in getattr(value, "__dict__", {}).values()):
        raise ShapeError(f"in the block form '{name}' must be an array, or a tuple or mapping of arrays")
    return Shared(value)


def _names_of(data: Any) -> list[str]:
    if not (hasattr(data, "keys") and all(isinstance(name, str) for name in data.keys())):  # noqa: SIM118
        raise ShapeError("a model or step must return its data by name, as in {'x': x, 'y': y}")
    return list(data.keys())


def _gather_named_data(step: Step, replicates: Integers, results: list[Any], output: Output) -> None:
    """Replicates that return other names, or other estimands in their truth, are kept apart."""

    def names(data: Any) -> Hashable:
        if not hasattr(data, "keys"):
            return None
        truth = data.get("truth") if isinstance(data, Mapping) else None
        return tuple(data.keys()), tuple(truth) if isinstance(truth, Mapping) else None

    are_simple = set(map(type, results)) == {dict} and "truth" not in results[0]
    are_alike = are_simple and len(set(map(tuple, results))) == 1
    for numbers, alike in [(replicates, results)] if are_alike else _grouped(replicates, results, names):
        try:
            columns = {name: Listed([data[name] for data in alike]) for name in _names_of(alike[0])}
            output.data.append(Data(numbers, columns))
        except ShapeError as error:
            fail(output, step, numbers.tolist(), error)


def _gather_estimates(step: Step, replicates: Integers, results: list[object], output: Output) -> None:
    by_estimand: dict[str, tuple[list[int], list[object]]] = defaultdict(lambda: ([], []))
    if any(hasattr(kind, "items") for kind in set(map(type, results))):
        for replicate, result in zip(replicates.tolist(), results, strict=True):
            named = list(result.items()) if hasattr(result, "items") else [(UNNAMED, result)]
            for name, value in named or [(UNNAMED, None)]:
                numbers, values = by_estimand[str(name)]
                numbers.append(replicate)
                values.append(value)
            refuse_too_many_estimands(len(by_estimand), f"'{step.name}'")
    else:
        by_estimand[UNNAMED] = replicates.tolist(), results
    try:
        gathered = [
            Estimates(alike_numbers, name, _listed_fields(alike))
            for name, (numbers, values) in by_estimand.items()
            for alike_numbers, alike in _with_the_same_fields(np.array(numbers), values)
        ]
    except (TypeError, ValueError) as error:
        if len(replicates) == 1:
            fail(output, step, replicates.tolist(), error)
            return
        for position, result in enumerate(results):
            _gather_estimates(step, replicates[position : position + 1], [result], output)
        return
    for estimates in gathered:
        add_estimates(estimates, output)


def add_estimates(estimates: Estimates, output: Output) -> None:
    """A failure that names no estimand is one of them all, for the estimator may name several when it succeeds."""
    if estimates.estimand == UNNAMED and not (success := gave_something(estimates)).all():
        failed = estimates.take(np.flatnonzero(~success))
        output.errors.update(zip(failed.replicates.tolist(), _why_they_failed(failed), strict=True))
        estimates = estimates.take(np.flatnonzero(success))
    if len(estimates.replicates):
        output.estimates.append(estimates)


def _why_they_failed(failed: Estimates) -> list[str]:
    estimate, _, _, _, p_value, statuses = failed.fields
    reasons = np.full(len(failed.replicates), NOT_FINITE, dtype=object)
    if estimate is None and p_value is not None:
        reasons[~np.isnan(p_value)] = BAD_P_VALUE
    if statuses is not None:
        is_a_reason = (statuses != "") & (statuses != OK) & (statuses != BOUNDARY)
        reasons[is_a_reason] = statuses[is_a_reason]
    return list(reasons)


def _with_the_same_fields(replicates: Integers, results: list[Any]) -> list[tuple[Integers, list[Any]]]:
    def given(result: object) -> Hashable:
        return tuple(value is None for value in result[:-1]) if isinstance(result, Estimate) else None

    kinds = set(map(type, results))
    if Estimate not in kinds:
        return [(replicates, results)]
    if kinds == {Estimate}:
        kinds_by_field = [set(map(type, values)) for values in _by_field(results)[:-1]]
        if all(_NONE not in of_field or len(of_field) == 1 for of_field in kinds_by_field):
            return [(replicates, results)]
    return _grouped(replicates, results, given)


def _by_field(results: list[Estimate]) -> list[list[object]]:
    """`zip` would make an iterator for each result, and keep the garbage collector busy."""
    return [list(map(operator.itemgetter(field), results)) for field in range(len(Estimate._fields))]


def _listed_fields(results: list[Any]) -> Estimate:
    if not isinstance(results[0], Estimate):
        return Estimate(as_numbers(results, len(results)))
    *numbers, statuses = _by_field(results)
    fields = [None if values[0] is None else as_numbers(values, len(results)) for values in numbers]
    return Estimate._make([*fields, _texts(statuses) if any(statuses) else None])


def _grouped[Result](
    replicates: Integers, results: list[Result], kind_of: Callable[[Result], Hashable]
) -> list[tuple[Integers, list[Result]]]:
    positions: dict[Hashable, list[int]] = defaultdict(list)
    for position, result in enumerate(results):
        positions[kind_of(result)].append(position)
    return [(replicates[alike], [results[position] for position in alike]) for alike in positions.values()]
