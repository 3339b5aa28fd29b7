"""Any estimator on one data set, by the very steps that a simulation runs."""

import dataclasses
import functools
from collections.abc import Mapping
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
    """Data by name. What several estimators need, such as a likelihood's maximum, is computed once."""

    def __init__(
        self, data: Mapping[str, object], level: float, reductions: Mapping[str, Step], estimators: Mapping[str, Step]
    ) -> None:
        self._estimators = estimators
        self._supply = Supply(
            dict.fromkeys(data, _GIVEN), (), {name: _called_from_python(step) for name, step in reductions.items()}
        )
        self._graph = Graph("", {"level": level, "null_value": 0.0}, {}, {})
        self._window = window_from("", 0, 1, 1)
        columns = {name: Listed([value]) for name, value in data.items()}
        self._window.outputs[self._graph.data(_GIVEN, self._supply, {})] = Output([Data(np.arange(1), columns)])

    def apply(self, estimator: StepFunction, **options: object) -> Estimate:
        """Each field is a number or None, and there is always a status. What the estimator raises is raised."""
        step = self._supply.choose([_called_from_python(self._estimators[estimator.__name__])], options)
        outcome = outcome_of(self._output(self._graph.node(step, self._supply, {}, options, step.name)), range(1), 1)
        if outcome.errors:
            return Estimate(status=next(iter(outcome.errors)))
        vetted = outcome.vetted(UNNAMED)
        numbers = [None if values is None or np.isnan(values[0]) else float(values[0]) for values in vetted.fields[:-1]]
        usual = BOUNDARY if len(vetted.boundary) else OK
        return Estimate._make([*numbers, next(iter(vetted.failures | vetted.remarks), usual)])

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
