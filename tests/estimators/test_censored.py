"""Expected values: censored_exact.csv, censored_population.csv, lava (censored_r.csv), and SciPy's optimiser."""

import csv

import numpy as np
import pytest
from helpers import data_file, reference
from scipy import optimize, special, stats

from rhosim.estimators.censored.population import censored_correlation, uncensored_correlation
from rhosim.experiments.methods.censored import censored_ml as ml
from rhosim.experiments.methods.censored import fit_likelihood, penalized
from rhosim.experiments.models.censored import censor, draw_pairs

INF = np.inf
CRITICAL = stats.norm.ppf(0.975)


def read_bounds(name):
    def bounds(text):
        return (
            {"<": (-INF, float(text[1:] or 0)), ">": (float(text[1:] or 0), INF)}[text[0]]
            if text[0] in "<>"
            else (float(text),) * 2
        )

    rows = list(csv.reader(data_file(name).read_text().splitlines()))[1:]
    found = np.array([[*bounds(x), *bounds(y)] for x, y in rows]).T
    return np.log(found) if "retinopathy" in name else found


def both(*bounds):
    fit = fit_likelihood(*bounds)
    return ml(*fit, CRITICAL), penalized(*fit, CRITICAL)


@pytest.mark.parametrize("expected", reference("censored_exact").rows(named=True), ids=lambda row: row["data"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (3e7, -1e12)])
def test_fits_match_direct_optimisation_in_any_units(expected, scale, shift):
    bounds = read_bounds(expected["data"])
    bounds[:2] = bounds[:2] * scale + shift
    for name, found in zip(("ml", "penalized"), both(*bounds), strict=True):
        assert found.estimate == pytest.approx(expected[name], abs=1e-5)
        assert found[2:4] == pytest.approx(
            (expected[f"{name}_profile_low"], expected[f"{name}_profile_high"]), abs=1e-4
        )
        if expected[f"{name}_se_z"] is None:
            assert found.status == "boundary" and np.isnan(ml(*fit_likelihood(*bounds), CRITICAL, "wald").ci_low)
        else:
            assert found.se / (1 - found.estimate**2) == pytest.approx(expected[f"{name}_se_z"], abs=2e-5)


@pytest.mark.parametrize("expected", reference("censored_r").drop_nulls().rows(named=True), ids=lambda row: row["data"])
def test_ml_matches_lava(expected):
    """lava 1.7.2 is good to 1e-5 inside the boundary. Short of the boundary it stops, with a vast standard error."""
    found = ml(*fit_likelihood(*read_bounds(expected["data"])), CRITICAL)
    if expected["lava_se_z"] > 100:
        assert (found.estimate, found.status) == (np.sign(expected["lava"]), "boundary")
    else:
        assert found.estimate == pytest.approx(expected["lava"], abs=1e-5)
        assert found.se / (1 - found.estimate**2) == pytest.approx(expected["lava_se_z"], abs=1e-5)


def test_wald_and_fisher_intervals():
    fit, (estimate, se_z) = fit_likelihood(*read_bounds("censored_30_30")), (0.69612395, 0.079730498)  # lava's
    margins = np.array([-1, 1]) * stats.norm.ppf(0.95) * se_z
    assert ml(*fit, stats.norm.ppf(0.95), "wald")[2:4] == pytest.approx(
        estimate + margins * (1 - estimate**2), abs=1e-5
    )
    assert ml(*fit, stats.norm.ppf(0.95), "fisher")[2:4] == pytest.approx(
        np.tanh(np.arctanh(estimate) + margins), abs=1e-5
    )


@pytest.mark.parametrize(("rho", "n"), [(0.3, 4), (-0.95, 30), (0.999999, 200), (0, 100_000)])
def test_without_censoring_ml_is_pearson(rho, n):
    x, y = draw_pairs(np.random.default_rng(n), rho, n)
    assert both(x, x, y, y)[0].estimate == pytest.approx(np.corrcoef(x, y)[0, 1], abs=1e-8)


def slow_log_likelihood(parameters, x_low, x_high, y_low, y_high):
    mean_x, log_x, mean_y, log_y, z = parameters
    a, b, c, d = (
        *((v - mean_x) / np.exp(log_x) for v in (x_low, x_high)),
        *((v - mean_y) / np.exp(log_y) for v in (y_low, y_high)),
    )
    rho, noise, (nodes, weights) = np.tanh(z), 1 / np.cosh(z), np.polynomial.legendre.leggauss(80)

    def given(value, low, high):
        return stats.norm.pdf(value) * (
            special.ndtr((high - rho * value) / noise) - special.ndtr((low - rho * value) / noise)
        )

    start, end = np.maximum(a, -8), np.minimum(b, 8)
    box = weights @ given(start + (end - start) * (nodes[:, None] + 1) / 2, c, d) * (end - start) / 2
    with np.errstate(invalid="ignore"):
        seen = stats.norm.pdf(a) * stats.norm.pdf(c, rho * a, noise) / np.exp(log_x + log_y)
        cases = [seen, given(a, c, d) / np.exp(log_x), given(c, a, b) / np.exp(log_y)]
    return np.log(np.select([(a == b) & (c == d), a == b, c == d], cases, box)).sum()


@pytest.mark.parametrize(("seed", "rho", "seen"), [(0, 0.6, 0.3), (1, -0.85, 0.0), (2, 0.93, 0.1)])
def test_every_kind_of_bound_together_matches_scipy(seed, rho, seen):
    rng, bounds = np.random.default_rng(seed), []
    for values in draw_pairs(rng, rho, 60):
        low, kind = np.floor(values * 1.5) / 1.5, rng.random(60)
        low, high = (
            np.where(values < -1, -INF, np.minimum(low, 1)),
            np.where(values > 1, INF, np.maximum(low + 1 / 1.5, -1)),
        )
        bounds += [
            np.select([kind < seen, kind > 0.95], [values, end], bound) for bound, end in ((low, -INF), (high, INF))
        ]
    found = both(*bounds)[0]
    best = optimize.minimize(lambda p: -slow_log_likelihood(p, *bounds), [0, 0, 0, 0, np.arctanh(rho)], jac="3-point")
    assert found.estimate == pytest.approx(np.tanh(best.x[4]), abs=1e-5)
    for end in np.arctanh(found[2:4]):
        profile = optimize.minimize(lambda p, end=end: -slow_log_likelihood([*p, end], *bounds), best.x[:4])
        assert 2 * (profile.fun - best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


def test_two_yes_no_variables_give_the_tetrachoric_correlation():
    def bounds(yes):
        return np.where(yes, 0, -INF), np.where(yes, INF, 0)

    x, y = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [40, 10, 10, 40], axis=1)
    assert both(*bounds(x), *bounds(y))[0].estimate == pytest.approx(
        np.cos(np.pi * 0.2), abs=1e-6
    )  # Sheppard's formula


@pytest.mark.parametrize("seed", range(6))
def test_small_awkward_samples_keep_the_symmetries(seed):
    rng = np.random.default_rng(seed)
    for _ in range(150):
        x, y = draw_pairs(rng, rng.choice([-1, -0.9, 0, 0.6, 1.0]), rng.integers(6, 60))
        x, y = (censor(values, rng.choice([0, 0.3, 0.6]), rng.choice([0, 0.2]))[1:] for values in (x, y))
        order = rng.permutation(len(x[0]))
        for found, turned in zip(both(*x, *y), both(-y[1][order], -y[0][order], x[0][order], x[1][order]), strict=True):
            assert found.status == turned.status != "not_converged"
            if found.status != "not_identified":
                assert found.ci_low <= found.estimate <= found.ci_high
                assert (found.estimate, *found[2:4]) == pytest.approx(
                    (-turned.estimate, -turned.ci_high, -turned.ci_low), abs=2e-4
                )


@pytest.mark.parametrize("case", ["constant", "all censored", "never together", "two rows"])
def test_data_that_say_nothing_of_the_correlation(case):
    x, y = np.arange(8.0), np.array([3, 1, 4, 1, 5, 9, 2, 6.0])
    bounds = {
        "constant": (x, x, 0 * y + 0.1, 0 * y + 0.1),
        "all censored": (x, x, y - INF, y),
        "never together": (
            *(np.where(x < 4, x, end) for end in (-INF, INF)),
            *(np.where(x < 4, end, y) for end in (-INF, INF)),
        ),
        "two rows": (x[:2], x[:2], y[:2], y[:2]),
    }[case]
    for found in both(*bounds):
        assert found.status == "not_identified" and np.isnan([found.estimate, found.ci_low]).all()


def test_censoring_is_at_numpys_percentiles():
    rng = np.random.default_rng(0)
    for n in (3, 10, 201, 500):
        for values in (rng.normal(size=n), rng.integers(0, 5, n).astype(float), np.arange(float(n))):
            assert censor(values, 0.3, 0.25)[0] == pytest.approx(np.clip(values, *np.quantile(values, [0.3, 0.75])))


def test_censorcorr_and_its_inverse():
    for rho, *shares, expected in reference("censored_population").rows():
        assert censored_correlation(rho, *shares) == pytest.approx(expected, abs=1e-8)
        if abs(rho) < 0.8:
            assert uncensored_correlation(expected, *shares) == pytest.approx(rho, abs=1e-6)
    with pytest.raises(ValueError, match=r"from -0\.4669"):
        uncensored_correlation(-0.6, left_x=0.5, left_y=0.5)
