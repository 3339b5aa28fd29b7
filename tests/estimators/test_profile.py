"""The profile code serves any likelihood that registers. Expected values: a quadratic's closed form."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.caching import NullCache

from rhosim.estimators.jit import compile_function
from rhosim.estimators.numerics import profile
from rhosim.estimators.numerics.likelihoods import register
from rhosim.estimators.status import OK


class QuadraticTerms(NamedTuple):
    top: np.ndarray
    information: np.ndarray


@compile_function
def quadratic(terms, theta, gradient, hessian):
    value = 0.0
    for j in range(len(theta)):
        gradient[j] = 0.0
        for k in range(len(theta)):
            hessian[j, k] = -terms.information[j, k]
            gradient[j] += hessian[j, k] * (theta[k] - terms.top[k])
        value += gradient[j] * (theta[j] - terms.top[j]) / 2
    return value


register(QuadraticTerms, quadratic, nuisance_count=6)


def test_a_likelihood_with_six_nuisance_parameters():
    design = np.random.default_rng(0).normal(size=(60, 7))
    terms = QuadraticTerms(np.linspace(-1, 0.5, 7), design.T @ design)
    se_z = math.sqrt(np.linalg.inv(terms.information)[-1, -1])

    fit = profile.climb(terms, profile.new_point(terms, (0.0,) * 6, 60.0), 0.0, 0.0)
    assert (fit.estimate, fit.se_z, fit.status) == pytest.approx((math.tanh(0.5), se_z, OK))
    assert np.add(fit.point.nuisance, fit.point.step) == pytest.approx(terms.top[:6], abs=1e-5)
    ends = profile.interval(terms, fit.point, 0.0, 0.0, 2.0)
    assert ends == pytest.approx(np.tanh([0.5 - 2 * se_z, 0.5 + 2 * se_z]))


def test_the_profile_has_no_disk_cache_to_outlive_a_likelihood():
    for name, value in vars(profile).items():
        if hasattr(value, "py_func"):
            assert isinstance(value._cache, NullCache), name
