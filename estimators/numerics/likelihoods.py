"""How the profile code reaches a likelihood that it does not know: by the class of its terms.

Numba cannot cache a kernel that is handed another, so the choice is made as the caller is compiled. Each function
here has a plain form too, which serves when NUMBA_DISABLE_JIT is set.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from numba.extending import overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from rhosim.estimators.jit import Floats
from rhosim.estimators.linking import Compiler

AnyTerms = tuple[Any, ...]  # an instance of a registered class
Nuisance = tuple[float, ...] | Floats  # a number for each nuisance parameter
LogLikelihood = Callable[[Any, Floats, Floats, Floats], float]


class _Likelihood(NamedTuple):
    function: LogLikelihood
    nuisance_count: int | None


_LIKELIHOODS: dict[type, _Likelihood] = {}


def register(terms_class: type, function: LogLikelihood, nuisance_count: int | None) -> None:
    """`function(terms, theta, gradient, hessian)` returns the log-likelihood, and fills the last two.

    θ is the nuisance parameters and then z. `terms_class` is a NamedTuple, and needs a name of its own, for that is
    how Numba tells such classes apart. Where the data decide the `nuisance_count`, it is None here and a field of
    the terms.
    """
    _LIKELIHOODS[terms_class] = _Likelihood(function, nuisance_count)


def evaluate(terms: AnyTerms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    return _LIKELIHOODS[type(terms)].function(terms, theta, gradient, hessian)


@overload(evaluate, jit_options={"pipeline_class": Compiler})
def _compiled_evaluate(terms, theta, gradient, hessian):  # type: ignore[no-untyped-def]
    function = _LIKELIHOODS[terms.instance_class].function
    return lambda terms, theta, gradient, hessian: function(terms, theta, gradient, hessian)


def nuisance_count(terms: AnyTerms) -> int:
    """A constant in compiled code, so that loops over the parameters unroll."""
    count = _LIKELIHOODS[type(terms)].nuisance_count
    return int(cast(Any, terms).nuisance_count) if count is None else count


@overload(nuisance_count)
def _compiled_nuisance_count(terms):  # type: ignore[no-untyped-def]
    count = _LIKELIHOODS[terms.instance_class].nuisance_count
    if count is None:
        return lambda terms: terms.nuisance_count
    return lambda terms: count


def as_nuisance(terms: AnyTerms, values: Floats) -> Nuisance:
    """The first of the values, as a tuple if their number is fixed: it needs no memory or reference count."""
    if _LIKELIHOODS[type(terms)].nuisance_count is None:
        return values[: nuisance_count(terms)].copy()
    return tuple(values[: nuisance_count(terms)])


@overload(as_nuisance)
def _compiled_as_nuisance(terms, values):  # type: ignore[no-untyped-def]
    count = _LIKELIHOODS[terms.instance_class].nuisance_count
    if count is None:
        return lambda terms, values: values[: terms.nuisance_count].copy()
    return lambda terms, values: to_fixed_tuple(values, count)
