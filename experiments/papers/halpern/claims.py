"""Halpern & Gureckis."""

import math
from collections.abc import Iterator

import polars as pl

from rhosim.estimators.power import expected_t, released_script_power, t_test_power
from rhosim.experiments.papers.verdicts import ERRORS_ALLOWED, Claim, Studies, at_most, beyond, extreme, near, value_of


def relative_change(contrasts: pl.DataFrame, plus_one: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Fig. 5's measure: the `change` in RMSE from Pearson's, in units of what one more pair gains.

    The two paired differences come from independent further people, so their errors are combined as independent.
    """
    yardstick = plus_one.select(*columns, _gain=-pl.col("rmse_diff"), _gain_mcse="rmse_diff_mcse")
    frame = contrasts.join(yardstick, on=columns, nulls_equal=True, maintain_order="left")
    change = pl.col("rmse_diff") / pl.col("_gain")
    mcse = (pl.col("rmse_diff_mcse") ** 2 + (change * pl.col("_gain_mcse")) ** 2).sqrt() / pl.col("_gain")
    # Where the gain is within its own error, the ratio has no meaningful sign.
    return frame.filter(pl.col("_gain") > 2 * pl.col("_gain_mcse")).with_columns(change=change, change_mcse=mcse)


def claims(studies: Studies) -> Iterator[Claim]:
    grid = studies["anderson_grid"]
    rows = {label: grid.contrasts.filter(estimator=label) for label in grid.estimators}
    change = relative_change(rows["anderson"], rows["pearson_plus_one"], grid.columns)
    unit = "Fig. 5's measure: −1 is the gain from one more scanned person."
    cell = value_of(change, "change", rho=0.5, n_xy=25, n_x=50)
    yield beyond("At ρ = .5 and N_xy = 25, 50 behavioural people beat one more scanned person", "<", -1, cell, unit)
    best = extreme(change.filter(n_x=25), "change", highest=False)
    yield beyond("In some cells 25 behavioural people beat one more scanned person", "<", -1, best, unit)
    cell = value_of(change, "change", rho=0.1, n_xy=25, n_x=1000)
    yield beyond("At ρ = .1 and N_xy = 25, Anderson's estimate is worse than Pearson's", ">", 0, cell, unit)
    helped = change.group_by("rho", "n_xy").agg(pl.col("change").mean())["change"] < 0
    yield beyond(
        "The share of Fig. 5's panels in which it helps is a majority", ">", 0.5, (helped.to_numpy().mean(), 0)
    )

    own, pearson = (grid.summary.filter(estimator=label) for label in ("anderson", "pearson"))
    # The paired error is that of the rise only where both biases are surely on one side of 0.
    sides = [(one["bias"] / (ERRORS_ALLOWED * one["bias_mcse"])).clip(-1, 1) for one in (own, pearson)]
    unpaired = own["bias_mcse"] + pearson["bias_mcse"]
    growth = rows["anderson"].with_columns(
        growth=own["bias"].abs() - pearson["bias"].abs(),
        growth_mcse=pl.when(sides[0] * sides[1] == 1).then("mean_diff_mcse").otherwise(unpaired),
    )
    note = (
        "The largest rise in |bias| over the cells. At ρ = .9 the bias overshoots 0, but stays smaller than Pearson's."
    )
    yield at_most("Anderson's estimate always lessens the bias", "0", extreme(growth, "growth", highest=True), note)
    (one, first), (zero, second) = (
        value_of(rows[name], "mse_diff", rho=0.1, n_xy=25, n_x=1000) for name in ("anderson", "anderson_ml")
    )
    statement = "ddof 1 has a lower MSE than ddof 0 at ρ = .1, N_xy = 25 and N_x = 1000"
    yield beyond(statement, "<", 0, (one - zero, first + second), "The difference, with an upper bound on its MCSE.")
    gain = extreme(
        studies["trait_recovery"].contrasts.filter(pl.col("n_x") > 0, estimator="hierarchical"), "mean_diff", False
    )
    yield beyond(
        "More people improve the recovery of traits in every cell of Fig. 7", ">", 0, gain, "The smallest paired gain."
    )

    yield near("A CNR of .4 is a group CNR of", ".31", 0.4 * math.sqrt(1 - 0.397))
    yield near("A CNR of 11 is a group CNR of", "8.5", 11 * math.sqrt(1 - 0.397))
    note = "The ratio is ICC / (1 − ICC). A ratio of 2 would take an ICC of .67."
    yield near(
        "An ICC of .397 makes the between-people variance this many times the noise", "2", 0.397 / (1 - 0.397), note
    )
    t = expected_t(0.8, 0.31, 0.397, 25, 200)
    simulated = value_of(studies["group_power"].summary, "rejection", cnr=0.31, n_xy=25, trials=200, fit=0.8)
    where = "at CNR .31, N_xy = 25, T = 200 and a fit of .8"
    yield near(
        f"Power {where}, by Eq. 24", f"{t_test_power(t, 25):.2f}", simulated, "Ours is a simulation of Eqs. 20 to 23."
    )
    note = "The authors' released script multiplies Eq. 24's t by √N once more, so Figs. 8 and 9 overstate power."
    yield near(f"Power {where}, by the script behind Fig. 8", f"{released_script_power(t, 25):.2f}", simulated, note)
