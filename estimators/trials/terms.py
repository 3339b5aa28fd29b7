"""What the likelihood of trials needs: their summary in standard units, and the priors."""

import math
from typing import NamedTuple

from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.numerics.symmetric import Pair
from rhosim.estimators.trials.data import MEAN, PEOPLE, PRODUCTS, SQUARES, TRIALS, WITHIN, WITHIN_DF

DEFAULT_PRIOR_SDS = 2.5  # of the half-normal priors on τ and σ, in SDs of the measure's observations


class TrialTerms(NamedTuple):
    """A pair has a number for each measure. A precision of 0 is a flat prior."""

    summary: Floats  # in standard units, as the priors are
    is_common: bool  # whether the measures share one σ
    is_bayes: bool
    observations: Pair
    centre: Pair  # of the standard units, in the data's own
    scale: Pair
    sd_precision: Pair  # of the priors on τ and σ
    mean_precision: Pair
    prior_mean: Pair


@jit
def _margin(summary: Floats, measure: int) -> tuple[float, float, float]:
    """The number, mean and SD of a measure's observations."""
    count = summary[0, WITHIN_DF + measure]
    weight = total = squares = 0.0
    for row in summary[1:]:
        count += row[PEOPLE] if row[TRIALS + measure] > 0 else 0.0
        weight += row[PEOPLE] * row[TRIALS + measure]
        total += row[PEOPLE] * row[TRIALS + measure] * row[MEAN + measure]
    mean = total / weight
    for row in summary[1:]:
        squares += row[TRIALS + measure] * (row[SQUARES + measure] + row[PEOPLE] * (row[MEAN + measure] - mean) ** 2)
    return count, mean, math.sqrt((squares * (count / weight) + summary[0, WITHIN + measure]) / (count - 1))


@jit
def terms_of(summary: Floats, common: bool) -> TrialTerms:
    """With flat priors, which give the restricted likelihood."""
    first, second = range(2)  # given 0 and 1 as literals, Numba would compile `_margin` twice
    count_1, centre_1, scale_1 = _margin(summary, first)
    count_2, centre_2, scale_2 = _margin(summary, second)
    if common:
        scale_1 = scale_2 = math.hypot(scale_1, scale_2) / math.sqrt(2)
    centre = centre_1, centre_2
    scale = scale_1, scale_2

    standard = summary.copy()
    for k in range(2):
        standard[0, WITHIN + k] /= scale[k] * scale[k]
        for row in standard[1:]:
            row[MEAN + k] = (row[MEAN + k] - centre[k]) / scale[k] if row[TRIALS + k] > 0 else 0.0
            row[SQUARES + k] = row[SQUARES + k] / scale[k] / scale[k]
            row[PRODUCTS] /= scale[k]

    flat = 0.0, 0.0
    return TrialTerms(
        summary=standard,
        is_common=common,
        is_bayes=False,
        observations=(count_1, count_2),
        centre=centre,
        scale=scale,
        sd_precision=flat,
        mean_precision=flat,
        prior_mean=flat,
    )


@jit
def with_priors(terms: TrialTerms, prior_sd: float) -> TrialTerms:
    """A `prior_sd` above 0 gives the means, and the SDs, normal priors about 0 in the data's own units."""
    centre, scale = terms.centre, terms.scale
    if prior_sd > 0:
        sd_precision = mean_precision = (scale[0] / prior_sd) ** 2, (scale[1] / prior_sd) ** 2
        prior_mean = -centre[0] / scale[0], -centre[1] / scale[1]
    else:
        sd_precision = DEFAULT_PRIOR_SDS**-2, DEFAULT_PRIOR_SDS**-2
        mean_precision = prior_mean = 0.0, 0.0
    return TrialTerms(
        summary=terms.summary,
        is_common=terms.is_common,
        is_bayes=True,
        observations=terms.observations,
        centre=centre,
        scale=scale,
        sd_precision=sd_precision,
        mean_precision=mean_precision,
        prior_mean=prior_mean,
    )
