"""Barchard & Russell's factor-analysis example: one trait, and items that are keyed both ways and half censored."""

import itertools

import numpy as np

from rhosim.estimators.jit import Floats
from rhosim.experiments.models import censored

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
        fit = censored.fit_likelihood(*opposite[i][1:], *opposite[j][1:])
        corrected[i, j] = corrected[j, i] = censored.penalized(*fit, 0.95, "none").estimate
    return {
        "Uncensored": np.corrcoef(items),
        "Opposite items, censored": np.corrcoef([recorded for recorded, _, _ in opposite]),
        "The same, corrected": corrected,
        "Negated items, censored": np.corrcoef([recorded for recorded, _, _ in negated]),
    }
