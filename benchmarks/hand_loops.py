"""Studies as a user would write them for `jit=True`, and each as one hand-written Numba loop of the same code."""

import math
from typing import NamedTuple

import numba
import numpy as np
from scipy import special

import rhosim

hand = numba.njit(error_model="numpy")


class Study(NamedTuple):
    """`loop` takes a generator and a count."""

    model: object
    estimator: object
    design: dict
    loop: object
    replicates: int
    is_ragged: bool = False


def in_one_loop(draw, analyse, width):
    """`draw` returns the data as a tuple, and `analyse` takes the generator and them, and returns a tuple."""

    @hand
    def loop(rng, count):
        found = np.empty((count, width))
        for i in range(count):
            for column, value in enumerate(analyse(rng, *draw(rng))):
                found[i, column] = value
        return found

    return loop


@hand
def two_groups(rng, n, ratio):
    return rng.standard_normal(n), ratio * rng.standard_normal(n)


@hand
def welch_parts(x, y):
    vx, vy = x.var() / (len(x) - 1), y.var() / (len(y) - 1)
    return x.mean() - y.mean(), math.sqrt(vx + vy), (vx + vy) ** 2 / (vx**2 / (len(x) - 1) + vy**2 / (len(y) - 1))


def groups(rng, n: int, ratio: float):
    x, y = two_groups(rng, n, ratio)
    return {"x": x, "y": y}


def welch_statistic(x, y):
    difference, se, _ = welch_parts(x, y)
    return rhosim.Estimate(difference, se)


def welch_test(x, y):
    difference, se, df = welch_parts(x, y)
    return rhosim.Estimate(difference, se, p_value=2 * special.stdtr(df, -abs(difference / se)))


@hand
def regression_data(rng, n):
    design = np.ones((n, 3))
    design[:, 1:] = rng.standard_normal((n, 2))
    return design, 1 + 0.5 * design[:, 1] + rng.standard_t(5, n)


@hand
def least_squares(design, y):
    inverse = np.linalg.inv(design.T @ design)
    beta = inverse @ (design.T @ y)
    variance = np.sum((y - design @ beta) ** 2) / (len(y) - 3)
    return beta[1], math.sqrt(variance * inverse[1, 1]), beta[2], math.sqrt(variance * inverse[2, 2])


def regression(rng, n: int):
    design, y = regression_data(rng, n)
    return {"design": design, "y": y, "truth": {"strong": 0.5, "null": 0.0}}


def coefficients(design, y):
    strong, strong_se, null, null_se = least_squares(design, y)
    return {"strong": rhosim.Estimate(strong, strong_se), "null": rhosim.Estimate(null, null_se)}


@hand
def percentile_interval(rng, x):
    means = np.empty(200)
    for b in range(len(means)):
        total = 0.0
        for _ in range(len(x)):
            total += x[int(rng.random() * len(x))]
        means[b] = total / len(x)
    means.sort()
    return x.mean(), means[4], means[194]


def skewed(rng, n: int):
    return {"x": rng.exponential(1.0, n), "truth": 1.0}


def bootstrap(x, rng):
    mean, low, high = percentile_interval(rng, x)
    return rhosim.Estimate(mean, ci_low=low, ci_high=high)


@hand
def follow_up(rng, expected):
    n = rng.poisson(expected)
    times, ends = rng.weibull(1.5, n), rng.uniform(0, 2, n)
    return np.minimum(times, ends), times < ends


@hand
def median_survival(time, event):
    surviving, at_risk = 1.0, len(time)
    for i in np.argsort(time):
        surviving *= 1 - event[i] / at_risk
        at_risk -= 1
        if surviving <= 0.5:
            return time[i]
    return np.nan


def survival(rng, expected: float):
    time, event = follow_up(rng, expected)
    return {"time": time, "event": event, "truth": math.log(2) ** (1 / 1.5)}


def kaplan_meier(time, event):
    median = median_survival(time, event)
    return rhosim.Estimate(np.nan, status="not reached") if np.isnan(median) else rhosim.Estimate(median)


@hand
def sign_flips(rng, x, y):
    differences = x - y
    observed, extreme = abs(differences.sum()), 1
    for _ in range(99):
        total = 0.0
        for difference in differences:
            total += difference if rng.random() < 0.5 else -difference
        extreme += abs(total) >= observed
    return extreme / 100


def permutation(x, y, rng):
    return rhosim.Estimate(p_value=sign_flips(rng, x, y))


@hand
def claim_sizes(rng, rate):
    return rng.lognormal(0.0, 1.0, rng.poisson(rate))


def claims(rng, rate: float):
    return {"sizes": claim_sizes(rng, rate)}


def total(sizes):
    return sizes.sum()


def _pairs(n, ratio):
    return hand(lambda rng: two_groups(rng, n, ratio))


STUDIES = {
    "Welch's statistic, 30 + 30": Study(
        groups,
        welch_statistic,
        {"n": 30, "ratio": 2.0},
        in_one_loop(_pairs(30, 2.0), hand(lambda rng, x, y: welch_parts(x, y)[:2]), 2),
        2_000_000,
    ),
    "a regression with two estimands, n = 50": Study(
        regression,
        coefficients,
        {"n": 50},
        in_one_loop(hand(lambda rng: regression_data(rng, 50)), hand(lambda rng, a, b: least_squares(a, b)), 4),
        300_000,
    ),
    "a bootstrap of 200 resamples, n = 25": Study(
        skewed,
        bootstrap,
        {"n": 25},
        in_one_loop(hand(lambda rng: (rng.exponential(1.0, 25),)), percentile_interval, 3),
        60_000,
    ),
    "the median of about 40 survival times": Study(
        survival,
        kaplan_meier,
        {"expected": 40.0},
        in_one_loop(hand(lambda rng: follow_up(rng, 40.0)), hand(lambda rng, a, b: (median_survival(a, b),)), 1),
        400_000,
        is_ragged=True,
    ),
    "a permutation test of 12 pairs": Study(
        groups,
        permutation,
        {"n": 12, "ratio": 1.0},
        in_one_loop(_pairs(12, 1.0), hand(lambda rng, x, y: (sign_flips(rng, x, y),)), 1),
        300_000,
    ),
    "the total of about 8 claims": Study(
        claims,
        total,
        {"rate": 8.0},
        in_one_loop(hand(lambda rng: (claim_sizes(rng, 8.0),)), hand(lambda rng, sizes: (sizes.sum(),)), 1),
        3_000_000,
        is_ragged=True,
    ),
}
