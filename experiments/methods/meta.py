"""Random-effects meta-analyses of the correlations `study_r` of studies with `study_n` people.

Data may add `study_rxx`, `study_ryy` and `study_sd_ratio`, with NaN for gaps, to correct the correlations; and
`study_id`, which rows from the same people share, with `study_within_r`, the correlation of their errors.
"""

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import artefacts, meta
from rhosim.estimators.correlation import critical_z, z_interval
from rhosim.estimators.jit import Floats, Numbers
from rhosim.estimators.numerics.grids import Mixture, two_sided
from rhosim.experiments.methods.pairs import fisher_estimate
from rhosim.experiments.registry import REGISTRY


def _prepared(
    r: Floats, ids: np.ndarray | None, within_r: Numbers, *columns: Floats | None
) -> tuple[artefacts.Studies, list[artefacts.Filled]]:
    studies = artefacts.Studies(r.shape, ids, within_r)
    return studies, [artefacts.filled(column, studies) for column in columns]


@REGISTRY.reduction("study_z", "study_z_variance", "gaps_variance", form=VECTORISED)
def on_fishers_z(
    study_r: Floats, study_n: Floats, study_id: np.ndarray | None = None, study_within_r: Numbers = 1.0,
    study_rxx: Floats | None = None, study_ryy: Floats | None = None, study_sd_ratio: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    """`gaps_variance` is that of an error that all studies share, so it does not fall as they are pooled."""
    if all(one is None for one in (study_id, study_rxx, study_ryy, study_sd_ratio)):
        return np.arctanh(study_r), np.broadcast_to(1 / (study_n - 3), study_r.shape), np.zeros(study_r.shape[:-1])
    prepared = _prepared(study_r, study_id, study_within_r, study_rxx, study_ryy, study_sd_ratio)
    return artefacts.on_true_z(study_r, study_n, *prepared)


@REGISTRY.reduction("study_effect", "study_weight", "study_effect_variance", form=VECTORISED)
def on_r(
    study_r: Floats, study_n: Floats, study_id: np.ndarray | None = None, study_within_r: Numbers = 1.0,
    study_rxx: Floats | None = None, study_ryy: Floats | None = None, study_sd_ratio: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    sizes = np.broadcast_to(study_n, study_r.shape)
    if all(one is None for one in (study_id, study_rxx, study_ryy, study_sd_ratio)):
        return study_r, sizes, meta.variances_of_r(study_r, sizes)
    prepared = _prepared(study_r, study_id, study_within_r, study_rxx, study_ryy, study_sd_ratio)
    return artefacts.on_true_r(study_r, sizes, *prepared)


@REGISTRY.reduction("reml_mean", "reml_variance", "reml_tau2", form=VECTORISED)
def pooled_by_reml(study_z: Floats, study_z_variance: Floats) -> meta.Pooled:
    return meta.reml(study_z, study_z_variance)


@REGISTRY.reduction("moments_mean", "moments_variance", "moments_tau2", form=VECTORISED)
def pooled_by_moments(study_z: Floats, study_z_variance: Floats) -> meta.Pooled:
    return meta.dersimonian_laird(study_z, study_z_variance)


@REGISTRY.reduction("by_size_mean", "by_size_variance", "by_size_tau2", form=VECTORISED)
def pooled_by_size(study_effect: Floats, study_weight: Floats, study_effect_variance: Floats) -> meta.Pooled:
    return meta.hunter_schmidt(study_effect, study_weight, study_effect_variance)


@REGISTRY.reduction("posterior_weights", "posterior_means", "posterior_variances", "posterior_tau2", form=VECTORISED)
def integrated_over_tau(study_z: Floats, study_z_variance: Floats, gaps_variance: Floats) -> tuple[Floats, ...]:
    mixture, tau2 = meta.posterior(study_z, study_z_variance)
    return mixture.weights, mixture.means, mixture.variances + gaps_variance[..., None], tau2


@REGISTRY.estimator("posterior", form=VECTORISED)
def meta_posterior(
    posterior_weights: Floats, posterior_means: Floats, posterior_variances: Floats, level: float, null_value: float
) -> Estimate:
    """The posterior median of the mean of Fisher's z, with τ integrated out."""
    mixture = Mixture(posterior_weights, posterior_means, posterior_variances)
    r, low, high = (np.tanh(mixture.quantile(share)) for share in (0.5, 0.5 - level / 2, 0.5 + level / 2))
    _, variance, _ = mixture.moments()
    return Estimate(
        r, (1 - r**2) * np.sqrt(variance), low, high, two_sided(mixture.share_below(np.arctanh(null_value)))
    )


@REGISTRY.estimator("reml", form=VECTORISED)
def meta_reml(
    study_z: Floats,
    study_z_variance: Floats,
    reml_mean: Floats,
    reml_variance: Floats,
    reml_tau2: Floats,
    level: float,
    null_value: float,
    gaps_variance: Floats,
) -> Estimate:
    """The mean of Fisher's z, with τ² by restricted maximum likelihood, and Knapp & Hartung's (2003) t interval."""
    df = study_z.shape[-1] - 1
    se_z = np.sqrt(reml_variance * meta.misfit(study_z, study_z_variance + reml_tau2[..., None]) / df + gaps_variance)
    r = np.tanh(reml_mean)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * stdtr(df, -abs(reml_mean - np.arctanh(null_value)) / se_z)
    return Estimate(r, (1 - r**2) * se_z, *z_interval(r, stdtrit(df, 0.5 + level / 2) * se_z), p_value)


@REGISTRY.estimator(form=VECTORISED)
def dersimonian_laird(moments_mean: Floats, moments_variance: Floats, level: float, gaps_variance: Floats) -> Estimate:
    """The mean of Fisher's z, with the variance between studies by moments."""
    return fisher_estimate(np.tanh(moments_mean), np.sqrt(moments_variance + gaps_variance), level)


@REGISTRY.estimator(form=VECTORISED)
def hunter_schmidt(by_size_mean: Floats, by_size_variance: Floats, level: float) -> Estimate:
    """The mean of r, weighted by the studies' sizes."""
    se = np.sqrt(by_size_variance)
    margin = critical_z(level) * se
    return Estimate(by_size_mean, se, np.maximum(-1, by_size_mean - margin), np.minimum(1, by_size_mean + margin))
