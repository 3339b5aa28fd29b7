"""Variables with any margins, against their sample moments and the closed forms for lognormal and binary pairs."""

import numpy as np
import pytest
from scipy import stats

import rhosim

BATCHES, ROWS = 40, 4000
MARGINS = {
    "continuous": [stats.expon(), stats.beta(0.5, 2), stats.t(8)],
    "discrete": [stats.poisson(1.5), stats.bernoulli(0.3), stats.norm()],
    "ordinal": [rhosim.categories([0.6, 0.3, 0.1]), rhosim.categories([0.2, 0.3, 0.5], [0, 1, 5]), stats.uniform()],
    "shaped": [rhosim.shaped(1, 2), rhosim.shaped(-0.5, 1), rhosim.shaped(0, -1)],
}


def within_error(batches, expected):
    return np.abs(batches.mean(0) - expected) <= 4 * batches.std(0, ddof=1) / np.sqrt(len(batches)) + 1e-12


@pytest.mark.parametrize("kind", MARGINS)
def test_pearsons_correlations_are_those_asked_for(kind):
    wanted = np.array([[1, 0.5, -0.3], [0.5, 1, 0.1], [-0.3, 0.1, 1]])
    data = rhosim.correlated(np.random.default_rng(1), (BATCHES, ROWS), wanted, MARGINS[kind])
    assert within_error(np.array([np.corrcoef(batch.T) for batch in data]), wanted).all()


def test_a_shaped_margin_has_its_moments():
    scores, weights = np.polynomial.hermite_e.hermegauss(20)
    values = rhosim.shaped(1.5, 4).of_scores(scores)
    assert [np.average(values**k, weights=weights) for k in (1, 2, 3, 4)] == pytest.approx([0, 1, 1.5, 7], abs=1e-6)


def test_lognormals_have_the_normal_correlation_of_the_closed_form():
    data = rhosim.correlated(np.random.default_rng(2), (BATCHES, ROWS), -0.3, [stats.lognorm(1)] * 2)
    assert within_error(np.array([np.corrcoef(np.log(batch.T))[0, 1] for batch in data]), np.log(1 - 0.3 * (np.e - 1)))


@pytest.mark.parametrize(
    ("correlation", "margins", "cause"),
    [
        (-0.5, [stats.lognorm(1)] * 2, r"from -0\.368 to 1"),  # -1/e
        (0.5, [stats.bernoulli(0.1), stats.bernoulli(0.5)], r"from -0\.333 to 0\.333"),  # Fréchet's bounds
        (-0.6, [stats.norm()] * 3, "at once"),
        (0.1, [stats.cauchy(), stats.norm()], "no finite variance"),
    ],
)
def test_what_cannot_be_had_is_refused(correlation, margins, cause):
    with pytest.raises(ValueError, match=cause):
        rhosim.correlated(np.random.default_rng(3), 5, correlation, margins)
