"""What a model and an estimator are: functions joined by the names of their arguments."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

CHEAP_BLOCK = 16_000
DEAR_BLOCK = 125
DEFAULT_ESTIMAND = "estimate"
ENGINE_ARGUMENTS = frozenset({"rng", "draws", "size", "level", "null_value"})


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


@dataclass(frozen=True, eq=False)
class Step:
    """A function of parameters and of the quantities that other steps give.

    A block step gets and returns arrays with one entry a replicate; any other works on one replicate at a time.
    It returns its one quantity, or several as a tuple or by name. An estimator gives none: it returns estimates.
    """

    name: str
    function: Callable[..., Any]
    gives: tuple[str, ...] = ()
    block: bool = False
    users: bool = False
    jit: bool = False
    defined_in: str = ""  # the plugin module that marked it

    @functools.cached_property
    def arguments(self) -> Mapping[str, inspect.Parameter]:
        return named_arguments(self.function)


@dataclass(eq=False)
class Model:
    """A way to draw data, with the estimators that belong to it.

    `parameters` is a dataclass or function whose signature declares them. `truth` maps each estimand to the
    parameter or quantity that holds its true value, or to a function of the parameters. `reductions` turn rows,
    from any model, into the statistics that this model's estimators use. `check` raises ValueError for parameters
    that do not go together.
    """

    name: str
    parameters: Callable[..., Any]
    truth: Mapping[str, Any] = field(default_factory=dict)
    block_size: int = DEAR_BLOCK
    rows: tuple[str, ...] = ()
    check: Callable[[Any], None] | None = None
    users: bool = False
    steps: list[Step] = field(default_factory=list)
    reductions: list[Step] = field(default_factory=list)
    estimators: list[Step] = field(default_factory=list)

    @functools.cached_property
    def arguments(self) -> Mapping[str, inspect.Parameter]:
        """The parameters that a design sets."""
        block = self.users and self.steps[0].block
        engines = {"rng", "draws", "size"} if block else {"rng"}
        return {name: argument for name, argument in named_arguments(self.parameters).items() if name not in engines}

    def gives(self, *quantities: str, block: bool = False) -> Callable[[Function], Function]:
        return _collector(self.steps, quantities, block)

    def reduces(self, *quantities: str, block: bool = False) -> Callable[[Function], Function]:
        return _collector(self.reductions, quantities, block)

    def estimator(self, *, block: bool = False) -> Callable[[Function], Function]:
        return _collector(self.estimators, (), block)


@dataclass(frozen=True)
class Registry:
    """All that a spec may name.

    `check_figure` gets an entry of `figures`, the design's columns, the estimators' labels and the settings, and
    raises InputError if the entry is bad.
    """

    models: Mapping[str, Model]
    check_figure: Callable[[Any, list[str], list[str], Any], object]


def named_arguments(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        signature = inspect.signature(function, eval_str=True)
    except NameError:  # annotations that only a type checker can resolve
        signature = inspect.signature(function)
    return {
        name: argument
        for name, argument in signature.parameters.items()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    }


def first_line(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _collector(steps: list[Step], gives: tuple[str, ...], block: bool) -> Callable[[Function], Function]:
    def collect(function: Function) -> Function:
        steps.append(Step(function.__name__, function, gives, block))
        return function

    return collect
