"""The form of a function in R: one request for a window, over which R loops."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rhosim.engine.steps.columns import Column, Listed, Positions
from rhosim.engine.steps.definitions import Call
from rhosim.engine.steps.draws.streams import position
from rhosim.engine.steps.forms import guards
from rhosim.engine.steps.forms.gathering import ShapeError, gather_each
from rhosim.engine.steps.forms.r.decoding import Layouts, NotPlain, unserialized
from rhosim.engine.steps.forms.r.encoding import serialized
from rhosim.engine.steps.forms.r.function import RFunction
from rhosim.engine.steps.outputs import Data, Estimate, Output, reason_for, without
from rhosim.engine.steps.watch import REPLICATE, watch

_LECUYER = 10407  # as the first entry of .Random.seed: L'Ecuyer's generator, with R's usual normals and samples
_FIELDS = frozenset(Estimate._fields)


class RError(Exception):
    pass


class RWarning(Warning):
    pass


class RMessage(Warning):
    pass


@dataclass(slots=True)
class _Unserializing(Sequence[object]):
    contents: Sequence[bytes]
    with_names: bool

    def __len__(self) -> int:
        return len(self.contents)

    def __iter__(self) -> Iterator[object]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, place: Any) -> Any:
        try:
            return unserialized(self.contents[place], self.with_names)
        except NotPlain as error:
            return f"<{error}>"


class FromR(Listed):
    """As R serialized them, so that R gets back the very objects. They are converted only for Python."""

    items: _Unserializing

    def take(self, positions: Positions) -> Column:
        contents = self.items.contents
        chosen = contents[positions] if isinstance(positions, slice) else [contents[at] for at in positions.tolist()]
        return FromR(_Unserializing(chosen, self.items.with_names))

    def bytes_each(self) -> int:
        return len(self.items.contents[0])


class InR:
    is_vectorised = False
    supplies: frozenset[str] = frozenset()

    def run(self, call: Call) -> Output:
        step, output = call.step, Output()
        assert isinstance(step.function, RFunction)
        try:
            request = _request(call)
        except TypeError as error:
            guards.fail(output, step, call.replicates.tolist(), error)
            return output
        session = step.function.file.session()
        answer = session.ask(
            "call", **request, seconds_left=watch.seconds_left() if watch.deadline < math.inf else 1e12
        )
        results = answer["results"]
        if len(results) < len(call.replicates):
            watch.cut_at(int(call.replicates[len(results)]))
        for trouble in answer["troubles"]:
            _note(call, output, **trouble)
        replicates = without(call.replicates[: len(results)], output.errors)
        results = [result for result in results if result is not None]
        if step.is_estimator:
            _gather_estimates(call, replicates, results, output)
        else:
            _gather_data(replicates, results, output)
        return output


IN_R = InR()


def _request(call: Call) -> dict[str, object]:
    count, arguments = len(call.replicates), call.step.arguments
    states = np.empty((count, 5), np.uint64)
    for state, replicate in zip(states, call.replicates.tolist(), strict=True):
        position(state, call.stream.key, replicate)
    seeds = np.column_stack([np.full(count, _LECUYER), states.view(np.uint32)[:, :6] >> 1 | 1]).astype(np.int32)
    # R works out its own defaults, and `missing()` is then true of them.
    constants = {name: value for name, value in call.constants.items() if value is not arguments[name].default}
    serialized(constants)
    return {
        "name": call.step.name,
        "is_estimator": call.step.is_estimator,
        "constants": constants,
        "columns": {
            name: list(column.items.contents if isinstance(column, FromR) else map(serialized, column.each(count)))
            for name, column in call.columns.items()
        },
        "seeds": seeds.T,
        "replicates": call.replicates.tobytes(),
        "beacon": watch.beacon_path,
        "beacon_offset": 8 * REPLICATE,
    }


def _note(call: Call, output: Output, at: int, kind: str, text: str) -> None:
    replicate = int(call.replicates[at - 1])
    if kind in ("warning", "message"):
        reason = reason_for(RWarning(text) if kind == "warning" else RMessage(text))
        output.warnings.append((replicate, guards.blamed(call.step, reason)))
    elif kind == "package":
        guards.fail(output, call.step, [replicate], ImportError(text))
    else:
        is_memory = text.startswith(("cannot allocate", "vector memory"))
        guards.fail(output, call.step, [replicate], MemoryError(text) if is_memory else RError(text))


def _gather_estimates(call: Call, replicates: np.ndarray, results: list[bytes], output: Output) -> None:
    estimates, layouts = [], Layouts()
    for replicate, result in zip(replicates.tolist(), results, strict=True):
        try:
            estimates.append(_as_estimates(layouts.unserialized(result)))
        except (NotPlain, ShapeError) as error:
            guards.fail(output, call.step, [replicate], error)
    if estimates:
        gather_each(call.step, without(replicates, output.errors), estimates, output)


def _as_estimates(result: Any) -> Any:
    """A lone number with a name, as `coef(fit)["x"]` has, is only a number."""
    if isinstance(result, np.ndarray) and result.size == 1:
        return result.item()
    if not isinstance(result, dict):
        return result
    if _FIELDS.isdisjoint(result):
        named = {name: _as_estimates(value) for name, value in result.items()}
        return next(iter(named.values())) if len(named) == 1 and type(next(iter(result.values()))) is float else named
    if unknown := [name for name in result if name not in _FIELDS]:
        raise ShapeError(f"'{unknown[0]}' is not one of an estimate's fields: {', '.join(Estimate._fields)}")
    fields = {name: _as_estimates(value) for name, value in result.items()}
    return Estimate(**fields | {"status": status if isinstance(status := fields.get("status"), str) else None})


def _gather_data(replicates: np.ndarray, results: list[dict[str, bytes]], output: Output) -> None:
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for place, result in enumerate(results):
        alike[tuple(result)].append(place)
    for names, places in alike.items():
        columns = {name: FromR(_Unserializing([results[at][name] for at in places], name == "truth")) for name in names}
        output.data.append(Data(replicates[places], columns))
