"""rhosim: a Monte Carlo engine for methods research, with estimators for distorted correlations."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rhosim import estimate, plan
    from rhosim.engine.errors import InputError, RunError, UnfinishedError
    from rhosim.engine.output.results import Results, load
    from rhosim.engine.plugins.decorators import estimator, model
    from rhosim.engine.steps.definitions import Estimate
    from rhosim.estimators.censored.population import censored_correlation, uncensored_correlation
    from rhosim.experiments.models.censored import censor
    from rhosim.studies import check, plot, replay, run

__all__ = [
    "Estimate",
    "InputError",
    "Results",
    "RunError",
    "UnfinishedError",
    "censor",
    "censored_correlation",
    "check",
    "estimate",
    "estimator",
    "load",
    "model",
    "plan",
    "plot",
    "replay",
    "run",
    "uncensored_correlation",
]  # fmt: skip
# Loaded on first use, so that `import rhosim` and `rhosim --help` need neither Numba nor matplotlib.
_HOMES = {
    "engine.steps.definitions": ("Estimate",),
    "engine.errors": ("InputError", "RunError", "UnfinishedError"),
    "engine.plugins.decorators": ("estimator", "model"),
    "engine.output.results": ("Results", "load"),
    "estimators.censored.population": ("censored_correlation", "uncensored_correlation"),
    "experiments.models.censored": ("censor",),
    "studies": ("check", "plot", "replay", "run"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("rhosim")
    if name not in __all__:
        raise AttributeError(f"module 'rhosim' has no attribute '{name}'")
    home = next((module for module, names in _HOMES.items() if name in names), None)
    return (
        getattr(importlib.import_module(f"rhosim.{home}"), name) if home else importlib.import_module(f"rhosim.{name}")
    )


def __dir__() -> list[str]:
    return __all__
