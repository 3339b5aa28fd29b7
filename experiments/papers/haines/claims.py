"""Haines. The post's sampling distributions have 1,000 replicates, and are allowed their Monte Carlo error."""

import math
from collections.abc import Iterator

import numpy as np

from rhosim.estimators.power import people_to_detect
from rhosim.estimators.trials.scores import shrinkage_matrix
from rhosim.experiments.papers.haines import sample as haines_sample
from rhosim.experiments.papers.verdicts import Claim, Studies, beyond, near, value_of

_TABLE = {
    "pearson": ".437",
    "univariate_shrinkage": ".437",
    "spearman_correction": ".730",
    "mv_shrinkage": ".730",
    "reml": ".729",
}


def claims(studies: Studies) -> Iterator[Claim]:
    reliability, found = 4 / (4 + 36 / 10), haines_sample.estimates()
    yield near("The reliability of each measure", ".53", reliability)
    yield near("The attenuated correlation", ".37", 0.7 * reliability)
    for name, stated in _TABLE.items():
        yield near(f"The post's sample by {name}", stated, found[name].estimate)
    yield near("Its posterior mode, smoothed", ".74", found["bayes"].estimate)
    yield near("The low end of its 95% interval", ".28", found["bayes"].ci_low)
    yield near("The high end", ".96", found["bayes"].ci_high)
    matrix = shrinkage_matrix(haines_sample.sample().summary)
    for ((row, column), weight), stated in zip(np.ndenumerate(matrix), (".462", ".229", ".203", ".546"), strict=True):
        yield near(f"Element {row + 1}{column + 1} of the shrinkage matrix B", stated, weight)
    errors = haines_sample.score_rmse()
    change = max(error for name, error in errors.items() if name != "means") - errors["means"]
    yield beyond("Every shrinkage lowers the RMSE of the sample's scores", "<", 0, (change, 0), "The least change.")

    sampling = studies["haines_distributions"]
    theirs = sampling.summary.filter(estimator="pearson")["sd"].item() / math.sqrt(1000)
    yield near("The mean observed r", ".36", value_of(sampling.summary, "mean", estimator="pearson"), their_mcse=theirs)
    above = sampling.replicates.filter(estimator="spearman_correction")["estimate"].to_numpy() > 1
    ours, theirs = (above.mean(), above.std() / math.sqrt(len(above))), above.std() / math.sqrt(1000)
    yield near("The share of Spearman's corrections above 1", ".132", ours, their_mcse=theirs)
    few = studies["haines_rmse_by_n"].summary.filter(trials=5)
    (bayes, first), (reml, second) = (value_of(few, "rmse", estimator=name) for name in ("bayes", "reml"))
    note = "The difference in RMSE, with an upper bound on its MCSE."
    yield beyond("With 5 trials the Bayesian estimate beats REML", "<", 0, (bayes - reml, first + second), note)
    note = "By Fisher's z, not rounded up to whole people."
    yield near("People needed for 80% power at r = .37", "55.", people_to_detect(0.37), note)
    yield near("People needed for 80% power at ρ = .7", "13.", people_to_detect(0.7), note)
