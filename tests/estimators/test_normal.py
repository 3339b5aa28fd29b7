"""Expected values: SciPy's log_ndtr, Owen's T and adaptive quadrature, and the standard library."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, special

from rhosim.estimators.numerics import elementary
from rhosim.estimators.numerics.normal import bivariate_cdfs, log_bivariate_cdf, log_cdf


def test_exp_and_log():
    for x in [*np.geomspace(1e-9, 39, 300), *-np.geomspace(1e-9, 700, 300)]:
        assert elementary.decay(x) == pytest.approx(math.exp(-x), rel=1e-13)
    for x in np.geomspace(1e-300, 1e300, 301) * 1.37:
        assert elementary.log(x) == pytest.approx(math.log(x), rel=2e-15)


def test_log_cdf_in_both_tails():
    for h in [*np.linspace(-40, 9, 500), -1e3, -1e7]:
        assert log_cdf(h) == pytest.approx(special.log_ndtr(h), rel=1e-13, abs=1e-14)


@pytest.mark.parametrize("rho", [-0.999, -0.9, -0.7, -0.2, 0, 0.5, 0.72, 0.999])
def test_bivariate_cdf_keeps_its_relative_accuracy_in_the_tails(rho):
    noise = math.sqrt(1 - rho**2)
    for h, k in np.random.default_rng(1).uniform(-7, 4, (12, 2)):

        def log_integrand(x, k=k):
            return special.log_ndtr((k - rho * x) / noise) - x * x / 2 - math.log(2 * math.pi) / 2

        peak = optimize.minimize_scalar(lambda x: -log_integrand(x), bounds=(-30, h), options={"xatol": 1e-9}).x
        breaks = [x for x in (peak + np.outer([-1, 1], np.geomspace(1e-4, 3, 12))).ravel() if x < h]
        top = log_integrand(peak)
        area = integrate.quad(
            lambda x, top=top: math.exp(log_integrand(x) - top), peak - 12, h, points=breaks, limit=500
        )[0]
        assert log_bivariate_cdf(h, k, rho, noise) == pytest.approx(top + math.log(area), abs=1e-7)


@pytest.mark.parametrize("z", [-3.99, -1.5, -0.1, 0.0, 0.11, 0.7, 2.2, 3.99])
def test_a_batch_of_bivariate_cdfs_matches_owens_formula(z):
    rng = np.random.default_rng(1)
    (h, k), turns = rng.uniform(-5, 5, (2, 200)), rng.choice([-1.0, 1.0], 200)
    k[:50] = h[:50] * turns[:50] * np.sign(z or 1) + rng.normal(0, 0.05, 50)  # on the ridge of the density
    cosh, sinh = math.cosh(z), turns * math.sinh(z)
    wedges = special.owens_t(h, cosh * k / h - sinh) + special.owens_t(k, cosh * h / k - sinh)
    expected = (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2 - wedges
    assert bivariate_cdfs(h, k, turns, z) == pytest.approx(expected, abs=1e-13)
