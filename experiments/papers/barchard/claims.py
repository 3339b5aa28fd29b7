"""Barchard & Russell. Their cells have 2,000 replicates, as ours do, so they are allowed the same Monte Carlo error."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from rhosim.estimators.censored.population import censored_correlation
from rhosim.experiments.papers.verdicts import Claim, Studies, at_least, at_most, extreme, near, value_of

_RIDGE = "With no row seen in full the likelihood rises to −1 along a ridge, on which lava stops early."


def claims(studies: Studies) -> Iterator[Claim]:
    half = {"left_x": 0.5, "left_y": 0.5}
    yield near("With 50/50 left censoring, ρ = −1 becomes", "−.467", censored_correlation(-1, **half))
    yield near(
        "With 50/50 left censoring, ρ = −.707 becomes (Eq. 4)", "−.396", censored_correlation(-(0.5**0.5), **half)
    )
    noise = "CensorCorr simulates, and ours is exact; the paper's own Eq. 4 gives ours."
    yield near("The same by CensorCorr", "−.385", censored_correlation(-(0.5**0.5), **half), noise)
    yield near("ρ = .707 becomes, by CensorCorr", ".651", censored_correlation(0.5**0.5, **half), noise)
    yield near("With floors of 25% and 45%, ρ = −.50 becomes", "−.38", censored_correlation(-0.5, 0.25, 0, 0.45))

    summary = studies["censoring_grid"].summary
    given = pl.col("intervals") / pl.col("replicates")
    summary = summary.with_columns(given=given, given_mcse=(given * (1 - given) / pl.col("replicates")).sqrt())

    def simulated(statement: str, stated: str, measure: str, note: str = "", **cell: Any) -> Claim:
        ours = value_of(summary, measure, **{"estimator": "ml_profile", "rho": -0.9, "censoring": "70/70"} | cell)
        return near(statement, stated, ours, note, their_mcse=ours[1])

    mild = summary.filter(pl.col("rho").abs() < 1, pl.col("censoring").is_in(["0/50", "30/30", "50/50"]))
    biases = mild.filter(estimator="ml_profile").with_columns(pl.col("bias").abs())
    yield at_most("|bias| with at most 50% censoring, in the worst cell", ".005", extreme(biases, "bias", highest=True))
    methods = mild.filter(pl.col("estimator").str.starts_with("ml_"))
    yield at_least(
        "Coverage with at most 50% censoring, in the worst cell", ".94", extreme(methods, "coverage", highest=False)
    )
    yield simulated("Bias at ρ = −1, 70/70", ".017", "bias", _RIDGE, rho=-1)
    for n, bias, wald, profile, width in ((200, "−.06", ".13", ".90", ".27"), (500, "−.05", ".26", ".95", ".17")):
        hard = f"ρ = −.9, 70/70, n = {n}"
        yield simulated(f"Bias at {hard}", bias, "bias", _RIDGE, n=n)
        note = "The middle of the paper's range for its two Wald intervals. Ours counts no interval as a miss."
        yield simulated(f"Wald coverage at {hard}", wald, "coverage_all", note, n=n, estimator="ml_fisher")
        note = "The paper's is of the few intervals that lava found, and ours of all replicates."
        yield simulated(f"Profile coverage at {hard}", profile, "coverage", note, n=n)
        yield simulated(f"Profile width at {hard}", width, "width", note, n=n)
    note = "lava's profile fails where the estimate is −1; ours then reaches −1."
    yield simulated("The share with a profile interval at ρ = −.9, 70/70", ".196", "given", note)
    yield simulated("The share with a profile interval at ρ = −.7, 70/70", ".972", "given", note, rho=-0.7)
    note = "That is about the share of our estimates that are not −1."
    yield simulated(
        "lava's share at ρ = −.9, 70/70, against our share with a Wald interval",
        ".196",
        "given",
        note,
        estimator="ml_wald",
    )
    fisher = summary.filter(estimator="ml_fisher").filter(pl.col("censoring") != "70/70")
    for n, rho, low, high in (
        (200, 0.9, ".05", ".10"),
        (200, 0.3, ".27", ".33"),
        (500, 0.9, ".04", ".06"),
        (500, 0.3, ".17", ".22"),
    ):
        cells, where = (
            fisher.filter(pl.col("rho").abs() == rho, n=n),
            f"width at ρ = ±{rho}, n = {n}, leaving out 70/70",
        )
        yield at_least(f"The least {where}", low, extreme(cells, "width", highest=False))
        yield at_most(f"The greatest {where}", high, extreme(cells, "width", highest=True))
