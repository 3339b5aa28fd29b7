"""rhosim: a Monte Carlo engine for methods research, with estimators for distorted correlations."""

# Each is loaded on first use, so that `--help` needs no heavy library.
lazy from rhosim import estimate, plan
lazy from rhosim.engine.errors import InputError, RunError, UnfinishedError
lazy from rhosim.engine.output.results import Results, load
lazy from rhosim.engine.plugins.decorators import estimator, measure, model, step
lazy from rhosim.engine.steps.outputs import Estimate
lazy from rhosim.estimators.censored.population import censored_correlation, uncensored_correlation
lazy from rhosim.estimators.margins import categories, correlated, shaped
lazy from rhosim.experiments.models.censored import censor
lazy from rhosim.solving import solve
lazy from rhosim.studies import check, plot, replay, run

__all__ = [
    "Estimate",
    "InputError",
    "Results",
    "RunError",
    "UnfinishedError",
    "categories",
    "censor",
    "censored_correlation",
    "check",
    "correlated",
    "estimate",
    "estimator",
    "load",
    "measure",
    "model",
    "plan",
    "plot",
    "replay",
    "run",
    "shaped",
    "solve",
    "step",
    "uncensored_correlation",
]
__version__ = "0.2.0"
