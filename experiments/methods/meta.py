"""Random-effects meta-analyses of the correlations `study_r` of studies with `study_n` people."""

import numpy as np

from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import meta
from rhosim.estimators.correlation import critical_z
from rhosim.estimators.jit import Floats
from rhosim.experiments.methods.pairs import fisher_estimate
from rhosim.experiments.registry import REGISTRY


@REGISTRY.reduction("study_z", "study_z_variance", form=VECTORISED)
def on_fishers_z(study_r: Floats, study_n: Floats) -> tuple[Floats, Floats]:
    return np.arctanh(study_r), np.broadcast_to(1 / (study_n - 3), study_r.shape)


@REGISTRY.reduction("reml_mean", "reml_variance", "reml_tau2", form=VECTORISED)
def pooled_by_reml(study_z: Floats, study_z_variance: Floats) -> meta.Pooled:
    return meta.reml(study_z, study_z_variance)


@REGISTRY.reduction("moments_mean", "moments_variance", "moments_tau2", form=VECTORISED)
def pooled_by_moments(study_z: Floats, study_z_variance: Floats) -> meta.Pooled:
    return meta.dersimonian_laird(study_z, study_z_variance)


@REGISTRY.reduction("by_size_mean", "by_size_variance", "by_size_tau2", form=VECTORISED)
def pooled_by_size(study_r: Floats, study_n: Floats) -> meta.Pooled:
    sizes = np.broadcast_to(study_n, study_r.shape)
    mean = np.average(study_r, axis=-1, weights=sizes, keepdims=True)
    return meta.hunter_schmidt(study_r, sizes, (1 - mean**2) ** 2 / (sizes - 1))


@REGISTRY.estimator("reml", form=VECTORISED)
def meta_reml(reml_mean: Floats, reml_variance: Floats, level: float) -> Estimate:
    """The mean of Fisher's z, with the variance between studies by restricted maximum likelihood."""
    return fisher_estimate(np.tanh(reml_mean), np.sqrt(reml_variance), level)


@REGISTRY.estimator(form=VECTORISED)
def dersimonian_laird(moments_mean: Floats, moments_variance: Floats, level: float) -> Estimate:
    """The mean of Fisher's z, with the variance between studies by moments."""
    return fisher_estimate(np.tanh(moments_mean), np.sqrt(moments_variance), level)


@REGISTRY.estimator(form=VECTORISED)
def hunter_schmidt(by_size_mean: Floats, by_size_variance: Floats, level: float) -> Estimate:
    """The mean of r, weighted by the studies' sizes."""
    se = np.sqrt(by_size_variance)
    margin = critical_z(level) * se
    return Estimate(by_size_mean, se, np.maximum(-1, by_size_mean - margin), np.minimum(1, by_size_mean + margin))
