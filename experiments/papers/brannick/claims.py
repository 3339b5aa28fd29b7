"""Brannick, Hall & Liu."""

import math
from collections.abc import Iterator

import polars as pl

from rhosim.experiments.papers.brannick.examples import worked_examples
from rhosim.experiments.papers.verdicts import Claim, Studies, beyond, extreme, near, value_of

_STATED = {
    "in z: empirical Bayes estimate": ".35",
    "in z: its variance": ".004",
    "in r: corrected validity": ".227",
    "in r: its sampling variance": ".028",
    "in r: empirical Bayes estimate": ".38",
    "in r: low end": ".15",
    "in r: high end": ".60",
}
_LOSS = (
    " Where true validities hardly vary and the local study is weak, the prior alone does better: Raju's variance"
    " falls as r grows, so the most extreme local results get the most weight."
)


def claims(studies: Studies) -> Iterator[Claim]:
    for name, stated in _STATED.items():
        claim = near(f"The example {name}", stated, worked_examples()[name])
        yield (
            claim
            if claim.agrees
            else claim._replace(note="The paper's value is ours cut off, where ours would round up.")
        )
    slides = studies["brannick_validity"]
    yield beyond(
        "The corrected correlation is slightly biased", "<", 0, value_of(slides.summary, "bias", estimator="raju")
    )
    corrected = slides.replicates.filter(estimator="raju")["estimate"]
    yield beyond("It is skewed", "<", 0, (corrected.skew() or 0.0, math.sqrt(6 / len(corrected))))
    (wide, first), (narrow, second) = (value_of(slides.summary, "sd", estimator=name) for name in ("raju", "pearson"))
    yield beyond(
        "It varies more than the uncorrected one", ">", 0, (wide - narrow, first + second), "The difference in SD."
    )

    grid = studies["empirical_bayes_grid"]
    parts = grid.contrasts.filter(pl.col("estimator").is_in(["raju", "prior_only"]))
    for prior, studied in (("known", 0), ("estimated from 20 studies", 20)):
        margin = extreme(parts.filter(prior_studies=studied), "rmse_diff", highest=False)
        note = "The RMSE of the better part less that of the combination, in the worst cell."
        statement = f"The combination is the best estimate of local validity, with the prior {prior}"
        yield beyond(statement, ">", 0, margin, note + (_LOSS if margin[0] < 0 else ""))
    coverage = extreme(
        grid.summary.filter(estimator="empirical_bayes", prior_studies=20), "coverage_all", highest=False
    )
    yield beyond(
        "With an estimated prior its intervals are too narrow", "<", 0.95, coverage, "Coverage in the worst cell."
    )
