"""Trials whose items, such as the columns of a wide file, differ in their means."""

import numpy as np

from rhosim.estimators.jit import Floats, Integers
from rhosim.estimators.trials.data import People, people_of


def people_less_items(person: Integers, measure: Integers, item: Integers, values: Floats) -> People:
    """As `people_of`, with each item's effect taken out. For complete data, REML then equals the crossed model's."""
    values, fitted = values.copy(), np.zeros(2)
    for side in np.unique(measure):
        rows = measure == side
        _, items = np.unique(item[rows], return_inverse=True)
        effects, fitted[side] = _item_effects(person[rows], items, values[rows])
        values[rows] -= effects[items]
    people = people_of(person, measure, values)
    return people._replace(within_df=np.maximum(people.within_df - fitted, 0))


def _item_effects(person: Integers, item: Integers, values: Floats) -> tuple[Floats, int]:
    """By least squares within people, since those who skip an item may differ. Also returns how many were free."""
    people, items = int(person.max()) + 1, int(item.max()) + 1
    counts = np.bincount(person * items + item, minlength=people * items).reshape(people, items).astype(float)
    trials = np.maximum(counts.sum(axis=1), 1)
    effects = np.bincount(item, values - values.mean()) / counts.sum(axis=0)  # all there is, where no one has two items
    rest = values - values.mean() - effects[item]
    rest -= (np.bincount(person, rest) / trials)[person]
    information = np.diag(counts.sum(axis=0)) - counts.T @ (counts / trials[:, None])
    sizes, directions = np.linalg.eigh(information)
    free = sizes > 1e-9 * len(values)
    effects += directions[:, free] @ (directions[:, free].T @ np.bincount(item, rest) / sizes[free])
    return effects - effects.mean(), int(free.sum())
