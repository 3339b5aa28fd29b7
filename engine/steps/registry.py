"""The models, reductions and estimators that a spec may name without a plugin."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rhosim.engine.steps.apply import DataSet
from rhosim.engine.steps.definitions import Form, Model, Parameters, Step
from rhosim.engine.steps.forms.per_replicate import PER_REPLICATE


@dataclass
class Registry:
    """An estimator belongs to no model: it runs wherever its data are drawn, or can be reduced from what is.

    `estimators` has each under its function's name. `reductions` has the step that gives each quantity.
    """

    models: dict[str, Model] = field(default_factory=dict)
    reductions: dict[str, Step] = field(default_factory=dict)
    estimators: dict[str, Step] = field(default_factory=dict)

    def model(self, model: Model) -> Model:
        _add(self.models, model.name, model)
        return model

    def reduction[Function: Callable[..., Any]](
        self, *quantities: str, form: Form = PER_REPLICATE
    ) -> Callable[[Function], Function]:
        """Mark a function that turns rows, from any model, into the statistics that estimators take."""

        def mark(function: Function) -> Function:
            step = Step(function.__name__, function, form, quantities, is_reduction=True)
            for quantity in quantities:
                _add(self.reductions, quantity, step)
            return function

        return mark

    def estimator[Function: Callable[..., Any]](
        self, short_name: str = "", *, form: Form = PER_REPLICATE
    ) -> Callable[[Function], Function]:
        """Estimators of different data may share a short name, such as `ml`."""

        def mark(function: Function) -> Function:
            step = Step(short_name or function.__name__, function, form, is_estimator=True)
            _add(self.estimators, function.__name__, step)
            return function

        return mark

    def called(self, name: str) -> tuple[Step, ...]:
        """The estimators that a name could mean."""
        return tuple(step for full_name, step in self.estimators.items() if name in (full_name, step.name))

    def data_set(self, data: Mapping[str, object] | list[Mapping[str, object]], level: float = 0.95) -> DataSet:
        """One data set to `apply` estimators to, or a list of them."""
        return DataSet(data if isinstance(data, list) else [data], level, self.reductions, self.estimators)


def gives[Function: Callable[..., Any]](
    model: Model, *quantities: str, form: Form = PER_REPLICATE, check: Callable[[Parameters], None] | None = None
) -> Callable[[Function], Function]:
    """Mark a function as the step of one of our models that draws these quantities."""

    def mark(function: Function) -> Function:
        model.steps.append(Step(function.__name__, function, form, quantities, check=check))
        return function

    return mark


def _add(known: dict[str, Step] | dict[str, Model], name: str, new: Step | Model) -> None:
    if name in known:
        raise ValueError(f"'{name}' is registered twice")
    known[name] = new  # type: ignore[assignment]
