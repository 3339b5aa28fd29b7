"""How much heavy tails among people add to the variance of their correlation."""

import math

import numpy as np

from rhosim.estimators.correlation import jackknife_factor
from rhosim.estimators.jit import Floats
from rhosim.estimators.trials.data import WITHIN, WITHIN_DF, People, paired_moments

_SD_IF_NORMAL = 2.2  # of the jackknife's factor, times the root of the number of people
_IGNORED, _BELIEVED = 1.0, 2.5  # in those SDs


def tail_factor(people: People, summary: Floats) -> float:
    """1 where people's means could well be normal, and from there it goes over to the jackknife's factor."""
    count, *variances, _, error_1, error_2 = paired_moments(summary)
    has_both = people.trials.all(axis=1)
    noise = summary[0, WITHIN : WITHIN + 2] / summary[0, WITHIN_DF : WITHIN_DF + 2]
    true = np.maximum(np.subtract(variances, (error_1, error_2)), 0)
    means = people.means[has_both]
    # People with few trials scatter more, which the model knows.
    x, y = ((means - means.mean(axis=0)) / np.sqrt(true + noise / people.trials[has_both])).T
    factor = jackknife_factor(x, y)
    if not factor > 1:
        return 1.0
    excess = (factor - 1 - 5 / count) * math.sqrt(count) / _SD_IF_NORMAL
    return 1 + (factor - 1) * min(1.0, max(0.0, (excess - _IGNORED) / (_BELIEVED - _IGNORED)))
