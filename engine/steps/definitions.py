"""What a model and an estimator are: functions joined by the names of their arguments."""

import annotationlib
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from rhosim.engine.steps.columns import Column
from rhosim.engine.steps.draws.streams import Draws, ReplicateStream
from rhosim.engine.steps.outputs import Output
from rhosim.estimators.jit import Integers

StepFunction = Callable[..., Any]
Parameters = dict[str, Any]  # the values of one cell, by name
Arguments = Mapping[str, inspect.Parameter]

CHEAP_BLOCK = 16_000
USUAL_BLOCK = 125
DEFAULT_ESTIMAND = "estimate"
SETTINGS = ("level", "null_value")  # keys of the spec that any step may take


class Call(NamedTuple):
    """A step with all that it needs for some replicates. `constants` are the same in each."""

    step: Step
    replicates: Integers
    columns: Mapping[str, Column]
    constants: Parameters
    stream: ReplicateStream
    draws: Draws
    settled_by: Hashable = None  # equal for two calls of a step whose constants, and its inputs' constants, are


class Form(Protocol):
    """How a step is called. `supplies` names the arguments that the form itself provides."""

    is_vectorised: bool
    supplies: frozenset[str]

    def run(self, call: Call) -> Output: ...


class _PickledByItsFields:
    """What it has cached would hold copies of its function's defaults, and a default may be a sentinel."""

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}  # type: ignore[attr-defined]


@dataclass(frozen=True, eq=False)
class Step(_PickledByItsFields):
    """A function of parameters and of the quantities that other steps give.

    One of ours returns the quantities that it `gives`, in that order. A user's model returns its own by name. An
    estimator gives none: it returns estimates. `check` raises ValueError for a cell that the step cannot take.
    """

    name: str
    function: StepFunction
    form: Form
    gives: tuple[str, ...] = ()
    is_estimator: bool = False
    is_users: bool = False
    is_reduction: bool = False  # it stands between the data and estimators, as a function marked `step` does
    is_repeatable: bool = True
    defined_in: str = ""  # the plugin module that marked it
    check: Callable[[Parameters], None] | None = None

    @functools.cached_property
    def arguments(self) -> Arguments:
        return named_arguments(self.function)

    @property
    def is_users_model(self) -> bool:
        return self.is_users and not (self.is_estimator or self.is_reduction)

    @functools.cached_property
    def supplied(self) -> frozenset[str]:
        """The arguments that its form provides. Named streams of `draws` are for our own steps."""
        return (self.form.supplies & set(self.arguments)) - ({"draws"} if self.is_users else set())

    @functools.cached_property
    def draws_whole_blocks(self) -> bool:
        """Then it must be called from the start of a block, and mostly for all of it."""
        return self.form.is_vectorised and (self.is_users_model or bool(self.supplied & {"rng", "draws"}))


@dataclass(eq=False)
class Model(_PickledByItsFields):
    """A way to draw data.

    `parameters` is a dataclass or function whose signature declares them. `truth` maps each estimand to the
    parameter or quantity that holds its true value, or to a function of the parameters. `rows` are the quantities
    that `replay` shows. `check` raises ValueError for parameters that do not go together. A model that
    `draws_any_number` takes only normals and χ² from its `draws`, so it need not be given exactly one block.
    """

    name: str
    parameters: StepFunction
    truth: Mapping[str, str | float | Callable[..., float]] = field(default_factory=dict)
    block_size: int = USUAL_BLOCK
    rows: tuple[str, ...] = ()
    check: Callable[..., None] | None = None
    draws_any_number: bool = False
    steps: list[Step] = field(default_factory=list)
    setups: Mapping[str, Step] = field(default_factory=dict)  # by quantity, the steps of a cell that a user's asks for

    @property
    def users_step(self) -> Step | None:
        """A user's model is one step, whose quantities are known only once it has run."""
        return self.steps[0] if self.steps and self.steps[0].is_users else None

    @functools.cached_property
    def arguments(self) -> Arguments:
        """The parameters that a design sets."""
        of_setups = {name: one for step in self.setups.values() for name, one in step.arguments.items()}
        arguments = {name: one for name, one in of_setups.items() if name not in ("rng", *SETTINGS)}
        supplied = {*(self.users_step.supplied if self.users_step else ()), *self.setups}
        return {
            name: one for name, one in (arguments | named_arguments(self.parameters)).items() if name not in supplied
        }

    @functools.cached_property
    def defaults(self) -> Parameters:
        return {
            name: argument.default
            for name, argument in self.arguments.items()
            if argument.default is not argument.empty
        }

    @functools.cached_property
    def drawn(self) -> Mapping[str, Step]:
        """The step that gives each quantity of one of our models."""
        return {name: step for step in self.steps for name in step.gives}

    @property
    def default_estimand(self) -> str:
        """The estimand of an estimator that does not name one."""
        return next(iter(self.truth)) if len(self.truth) == 1 else DEFAULT_ESTIMAND


def named_arguments(function: StepFunction) -> dict[str, inspect.Parameter]:
    """A wrapper that passes on `*args` or `**kwargs` has the arguments of the function that it wraps."""
    if hasattr(function, "declared_arguments"):  # their names need not be Python's
        return dict(function.declared_arguments)
    function = inspect.unwrap(function, stop=lambda outer: not _passes_arguments_on(outer))
    try:
        signature = inspect.signature(function, follow_wrapped=False, eval_str=True)
    except NameError, ImportError:  # annotations that only a type checker can resolve
        signature = signature_of(function)
    return {name: argument for name, argument in signature.parameters.items() if not _is_variadic(argument)}


def signature_of(function: StepFunction) -> inspect.Signature:
    """An annotation that cannot be evaluated is a ForwardRef."""
    return inspect.signature(function, follow_wrapped=False, annotation_format=annotationlib.Format.FORWARDREF)


def first_line(function: StepFunction) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _passes_arguments_on(function: StepFunction) -> bool:
    if not inspect.isfunction(function):
        return True
    return any(map(_is_variadic, signature_of(function).parameters.values()))


def _is_variadic(argument: inspect.Parameter) -> bool:
    return argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
