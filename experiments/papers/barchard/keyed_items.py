"""Barchard & Russell's factor-analysis example: one trait, and items that are keyed both ways and half censored."""

import itertools

import numpy as np

from rhosim.estimators.jit import Floats
from rhosim.experiments.methods.censored import penalized
from rhosim.experiments.models import censored
from rhosim.experiments.registry import REGISTRY

LOADING, PEOPLE = 0.8, 2000
KEYS = np.repeat([1.0, -1.0], 5)


def item_correlations() -> dict[str, Floats]:
    """The items' correlation matrices in one seeded sample."""
    rng = np.random.default_rng(2023)
    noise = rng.standard_normal((len(KEYS), PEOPLE))
    items = LOADING * np.outer(KEYS, rng.standard_normal(PEOPLE)) + (1 - LOADING**2) ** 0.5 * noise
    # An item that states the opposite extreme has a floor like the rest. One that merely negates has a ceiling.
    opposite = [censored.censor(item, left=0.5) for item in items]
    negated = [censored.censor(item, 0.5 * (key > 0), 0.5 * (key < 0)) for item, key in zip(items, KEYS, strict=True)]
    corrected = np.eye(len(KEYS))
    for i, j in itertools.combinations(range(len(KEYS)), 2):
        bounds = zip(("x_low", "x_high", "y_low", "y_high"), (*opposite[i][1:], *opposite[j][1:]), strict=True)
        corrected[i, j] = corrected[j, i] = REGISTRY.data_set(dict(bounds)).apply(penalized, interval="none").estimate
    return {
        "Uncensored": np.corrcoef(items),
        "Opposite items, censored": np.corrcoef([recorded for recorded, _, _ in opposite]),
        "The same, corrected": corrected,
        "Negated items, censored": np.corrcoef([recorded for recorded, _, _ in negated]),
    }
