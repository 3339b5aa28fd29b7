"""The registry that each built-in model, reduction and estimator adds itself to when its module is imported."""

from rhosim.engine.steps.registry import Registry

REGISTRY = Registry()
