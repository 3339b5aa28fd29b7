"""Everything that is built in. A new file in `models` or `methods` needs no mention anywhere else."""

import importlib
import pkgutil

from rhosim.engine.steps.registry import Registry
from rhosim.experiments import methods, models
from rhosim.experiments.registry import REGISTRY


def full_registry() -> Registry:
    for package in (models, methods):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    return REGISTRY
