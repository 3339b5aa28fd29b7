"""`@rhosim.model`, `@rhosim.estimator`, `@rhosim.step` and `@rhosim.measure`."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast, overload

from rhosim.engine.plugins.returned_names import returned_names
from rhosim.engine.steps.definitions import (
    DEFAULT_ESTIMAND,
    USUAL_BLOCK,
    Form,
    Model,
    Step,
    StepFunction,
    named_arguments,
)
from rhosim.engine.steps.forms.compiled import returns
from rhosim.engine.steps.forms.compiled.form import Compiled, CompiledVectorised
from rhosim.engine.steps.forms.per_cell import PerCell
from rhosim.engine.steps.forms.per_replicate import PER_REPLICATE
from rhosim.engine.steps.forms.vectorised import VECTORISED

LARGEST_BLOCK = 1_000_000
VECTORISED_BLOCK = 1000
Truth = str | float | Mapping[str, str | float] | None
MEASURE_MARK = "_rhosim_measure"
_MARK = "_rhosim_definition"


@dataclass
class Definitions:
    """Marked functions by name. `plugin` is the plugin module that is being run, if any."""

    models: dict[str, Model] = field(default_factory=dict)
    estimators: dict[str, Step] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    measures: dict[str, StepFunction] = field(default_factory=dict)
    plugin: str = ""

    def __or__(self, other: Definitions) -> Definitions:
        return Definitions(
            self.models | other.models,
            self.estimators | other.estimators,
            self.steps | other.steps,
            self.measures | other.measures,
        )

    def as_their_modules_have_them(self) -> Definitions:
        """With the wrappers that further decorators have put around them."""
        models = {name: _as_its_module_has_it(model) for name, model in self.models.items()}
        estimators, steps = (
            {name: _as_its_module_has_it(one) for name, one in each.items()} for each in (self.estimators, self.steps)
        )
        return Definitions(models, estimators, steps, self.measures)


# Where marked functions are collected: first a notebook's or script's, and then those of a plugin that is loading.
collecting = [Definitions()]


@overload
def model[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def model[Function: Callable[..., Any]](
    *, truth: Truth = None, jit: bool = False, block: bool | int = False, repeatable: bool = True
) -> Callable[[Function], Function]: ...
def model[Function: Callable[..., Any]](
    function: Function | None = None,
    /,
    *,
    truth: Truth = None,
    jit: bool = False,
    block: bool | int = False,
    repeatable: bool = True,
) -> Function | Callable[[Function], Function]:
    """Mark a function that draws one replicate from `rng` and the design's parameters, and returns its data by name.

    `truth` is the parameter that holds the true value, or a mapping from estimands to such parameters; the model
    may instead return `truth` with its data. `jit=True` compiles it with Numba. With `block=True`, or a block
    size, it takes `size` and draws that many replicates at once, along the first axis of each array.
    `repeatable=False` lets it give other results for the same replicate.
    """
    if not 0 <= block <= LARGEST_BLOCK:
        raise ValueError(f"block must be True or a number of replicates up to {LARGEST_BLOCK:,}")
    truths: Mapping[str, str | float]
    if isinstance(truth, Mapping):
        truths = truth
    else:
        truths = {} if truth is None else {truth if isinstance(truth, str) else DEFAULT_ESTIMAND: truth}
    size = VECTORISED_BLOCK if block is True else block or USUAL_BLOCK

    def mark(function: Function) -> Function:
        step = _step(function, jit, bool(block), repeatable, is_estimator=False)
        definition = collecting[-1].models[step.name] = Model(step.name, function, truths, size, steps=[step])
        setattr(function, _MARK, definition)
        return function

    return mark if function is None else mark(function)


@overload
def estimator[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def estimator[Function: Callable[..., Any]](
    *, jit: bool = False, block: bool = False, repeatable: bool = True
) -> Callable[[Function], Function]: ...
def estimator[Function: Callable[..., Any]](
    function: Function | None = None, /, *, jit: bool = False, block: bool = False, repeatable: bool = True
) -> Function | Callable[[Function], Function]:
    """Mark a function that returns a number, an `Estimate`, or a mapping of them by estimand.

    Its arguments are matched by name: the model's data, the design's parameters, `rng`, `level`, `null_value` and
    its own options. `jit=True` compiles it with Numba. With `block=True` it gets many replicates at once, along
    the first axis of each array, and returns arrays. `repeatable=False` lets it give other results for the same
    replicate, as a timing does.
    """

    def mark(function: Function) -> Function:
        step = _step(function, jit, block, repeatable, is_estimator=True)
        collecting[-1].estimators[step.name] = step
        setattr(function, _MARK, step)
        return function

    return mark if function is None else mark(function)


@overload
def step[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def step[Function: Callable[..., Any]](
    *, per: Literal["replicate", "cell"] = "replicate", gives: Sequence[str] = (), repeatable: bool = True
) -> Callable[[Function], Function]: ...
def step[Function: Callable[..., Any]](
    function: Function | None = None,
    /,
    *,
    per: Literal["replicate", "cell"] = "replicate",
    gives: Sequence[str] = (),
    repeatable: bool = True,
) -> Function | Callable[[Function], Function]:
    """Mark a function that returns values by name, for all the estimators that ask for one of them.

    It runs once a replicate, and takes arguments as an estimator does. With `per="cell"` it runs once a cell, before
    the model, which may ask for its values too. `gives` has their names, if its source does not spell them out.
    """
    if per not in ("replicate", "cell"):
        raise ValueError("per is 'replicate' or 'cell'")

    def mark(function: Function) -> Function:
        plain = _step(function, False, False, repeatable, is_estimator=False)
        names = ((gives,) if isinstance(gives, str) else tuple(gives)) or returned_names(function)
        if taken := set(names) & set(plain.arguments):
            raise TypeError(
                f"'{plain.name}' returns '{taken.pop()}', which it also takes; give its result another name"
            )
        form = PerCell() if per == "cell" else PER_REPLICATE
        collecting[-1].steps.pop(plain.name, None)  # so that they stay in the order of their marking
        marked = collecting[-1].steps[plain.name] = dataclasses.replace(
            plain, form=form, gives=names, is_reduction=True
        )
        setattr(function, _MARK, marked)
        return function

    return mark if function is None else mark(function)


def measure[Function: Callable[..., Any]](function: Function, /) -> Function:
    """Mark a function that returns one number from an estimator's successful replicates in a cell.

    Its arguments are matched by name: arrays of `estimate`, `truth`, `se`, `ci_low`, `ci_high` and `p_value`, the
    cell's parameters, `level`, `null_value` and its own options.
    """
    collecting[-1].measures[function.__name__] = function
    setattr(function, MEASURE_MARK, True)
    return function


def definition_of(function: object) -> Model | Step | None:
    """`functools.wraps` copies the mark to a wrapper, and it is then the wrapper that must run."""
    definition = getattr(function, _MARK, None)
    if not (callable(function) and isinstance(definition, Model | Step)):
        return None
    step = step_of(definition)
    if step.function is function:
        return definition
    form = VECTORISED if step.form.is_vectorised else step.form if step.is_reduction else PER_REPLICATE
    step = dataclasses.replace(step, name=getattr(function, "__name__", step.name), function=function, form=form)
    if isinstance(definition, Model):
        return dataclasses.replace(definition, name=step.name, parameters=function, steps=[step])
    return step


def step_of(definition: Model | Step) -> Step:
    return definition.steps[0] if isinstance(definition, Model) else definition


def _as_its_module_has_it[Definition: (Model, Step)](definition: Definition) -> Definition:
    step = step_of(definition)
    for module in (step.defined_in, step.function.__module__):
        named = getattr(sys.modules.get(module), step.name, None)
        if getattr(named, _MARK, None) is definition and isinstance(wrapped := definition_of(named), type(definition)):
            return cast(Definition, wrapped)
    return definition


def _step(function: StepFunction, jit: bool, block: bool, repeatable: bool, is_estimator: bool) -> Step:
    if not callable(function):
        raise TypeError("this decorator takes its options by name, as in @rhosim.model(truth='rho')")
    if inspect.ismethod(function) or not hasattr(function, "__name__"):
        raise TypeError(f"a {type(function).__name__} cannot be marked; write a function that calls it")
    if jit and any(argument.kind is argument.KEYWORD_ONLY for argument in named_arguments(function).values()):
        raise TypeError("with jit=True, a function cannot have keyword-only arguments")
    form: Form = VECTORISED if block else PER_REPLICATE
    if jit:
        written = returns.text_of(getattr(function, "py_func", function))
        form = CompiledVectorised(written) if block else Compiled(written)
    return Step(
        function.__name__,
        function,
        form,
        is_estimator=is_estimator,
        is_users=True,
        is_repeatable=repeatable,
        defined_in=collecting[-1].plugin,
    )
