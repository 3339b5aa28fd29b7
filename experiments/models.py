"""The built-in models, by name."""

from rhosim.experiments import censored, missing

MODELS = {module.MODEL.name: module.MODEL for module in (missing, censored)}
