"""Any estimator on one data set, by the very steps that a simulation runs."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rhosim.engine.steps.columns import Listed
from rhosim.engine.steps.definitions import Step, StepFunction
from rhosim.engine.steps.forms.per_replicate import PER_REPLICATE
from rhosim.engine.steps.graph import Graph, Node
from rhosim.engine.steps.outcomes import BOUNDARY, OK, outcome_of
from rhosim.engine.steps.outputs import UNNAMED, Data, Estimate, Output
from rhosim.engine.steps.supply import Supply
from rhosim.engine.steps.window import window_from

_GIVEN = Step("data", lambda: None, PER_REPLICATE)


class DataSet:
    """Data by name. What several estimators need, such as a likelihood's maximum, is computed once.

    Several sets with the same names may be held together, as replicates are, which spares each the engine's overhead.
    """

    def __init__(
        self,
        sets: Sequence[Mapping[str, object]],
        level: float,
        reductions: Mapping[str, Step],
        estimators: Mapping[str, Step],
    ) -> None:
        self._estimators, self._count = estimators, len(sets)
        self._supply = Supply(
            dict.fromkeys(sets[0], _GIVEN), (), {name: _called_from_python(step) for name, step in reductions.items()}
        )
        self._graph = Graph("", {"level": level, "null_value": 0.0}, {}, {})
        self._window = window_from("", 0, len(sets), len(sets))
        columns = {name: Listed([data[name] for data in sets]) for name in sets[0]}
        self._window.outputs[self._graph.data(_GIVEN, self._supply, {})] = Output([Data(np.arange(len(sets)), columns)])

    def apply(self, estimator: StepFunction, **options: object) -> Estimate:
        """Each field is a number or None, and there is always a status. What the estimator raises is raised."""
        (found,) = self.apply_to_each(estimator, **options)
        return found

    def apply_to_each(self, estimator: StepFunction, **options: object) -> list[Estimate]:
        step = self._supply.choose([_called_from_python(self._estimators[estimator.__name__])], options)
        output = self._output(self._graph.node(step, self._supply, {}, options, step.name))
        outcome = outcome_of(output, range(self._count), self._count)
        numbers, statuses = np.full((self._count, len(Estimate._fields) - 1), np.nan), np.full(self._count, OK, object)
        stated = outcome.errors
        if UNNAMED in outcome.returned:
            vetted = outcome.vetted(UNNAMED)
            for field, values in enumerate(vetted.fields[:-1]):
                numbers[:, field] = np.nan if values is None else values
            stated = {BOUNDARY: vetted.boundary} | vetted.remarks | vetted.failures | stated
        for status, sets in stated.items():
            statuses[sets] = status
        rows = np.where(np.isnan(numbers), np.array(None), numbers).tolist()
        return [Estimate._make([*row, status]) for row, status in zip(rows, statuses, strict=True)]

    def quantity(self, name: str) -> Any:
        """A statistic that the data are reduced to."""
        (data,) = self._output(self._graph.quantity(name, self._supply, {})).data
        (value,) = data.columns[name].each(1)
        return value

    def _output(self, node: Node) -> Output:
        output = self._window.output(node)
        if output.first_error:
            raise output.first_error
        return output


@functools.cache
def _called_from_python(step: Step) -> Step:
    """A compiled loop is not worth its compiling for one data set."""
    return step if step.form.is_vectorised else dataclasses.replace(step, form=PER_REPLICATE)
