"""A random-effects meta-analysis of correlations."""

import functools
import math
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from rhosim.analysis.findings import Findings, Row, check_level, row_of, with_wald_test
from rhosim.analysis.given.groups import Columns, analysed
from rhosim.analysis.given.sources import GivenData, Reading
from rhosim.engine.datafiles.suspects import refuse_total
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.engine.steps.apply import DataSet
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import meta as pooling
from rhosim.estimators.correlation import critical_z, fisher_se_z
from rhosim.estimators.jit import Floats
from rhosim.estimators.numerics.grids import Mixture
from rhosim.estimators.validity import empirical_bayes
from rhosim.experiments.methods.meta import dersimonian_laird, hunter_schmidt, meta_posterior, meta_reml
from rhosim.experiments.methods.pairs import fisher_estimate
from rhosim.experiments.registry import REGISTRY


def meta(
    *data: Any, r: Any = None, n: Any = None, label: Any = None, level: float = 0.95, **reading: Unpack[Reading]
) -> Findings:
    """Give arrays of correlations and sample sizes, or a frame or file and the names of `r` and `n`.

    `tau2` is on the scale that the method pools: Fisher's z, or for `hunter_schmidt` r. `table("studies")` gives
    each study's empirical Bayes estimate under `reml`. `label` names the studies: by default the column `study`,
    or else their rows.
    """
    check_level(level)
    given = GivenData(data, reading)
    r_name, n_name = given.numeric("r", r), given.numeric("n", n)
    label_name = None if label is None else given.labels("label", label)
    table = given.table()
    rs, ns = table.numbers(r_name), table.numbers(n_name)
    table.refuse(abs(rs) >= 1, r_name, rs, "is not a correlation between -1 and 1")
    table.refuse(ns <= 3, n_name, ns, "is too small a sample; a study needs more than 3 people")
    refuse_total(table, n_name, ns)
    columns: dict[str, Any] = {"r": rs, "n": ns}
    if label_name or table.has("study"):
        columns["study"] = table.labels(label_name or "study")
    return analysed(table, given.by, columns, functools.partial(_fit, level=level), "posterior")


def _fit(table: Table, columns: Columns, level: float) -> Findings:
    rs, ns = columns["r"], columns["n"]
    used = np.isfinite(rs + ns)
    rs, ns = rs[used], ns[used]
    if len(rs) < 2:
        raise InputError(
            f"{table.name}: a meta-analysis takes at least 2 studies with r and n, and there are {len(rs)}"
        )
    data_set = REGISTRY.data_set({"study_r": rs, "study_n": ns}, level)
    reml = _pooled(data_set, "reml")
    rows = _rows(data_set, level)
    shrunken = _shrunken(data_set.quantity("study_z"), data_set.quantity("study_z_variance"), reml, level)
    labels = {"study": columns["study"].filter(used)} if "study" in columns else {}
    studies = pl.DataFrame({"row": table.rows[used], **labels, "r": rs, "n": ns} | shrunken)
    facts = [f"{len(rs):,} studies of {ns.sum():,.0f} people"]
    if not used.all():
        skipped = ", ".join(map(str, table.rows[~used][:10].tolist()))
        facts.append(f"{np.sum(~used):,} rows lack r or n and are left out (rows {skipped})")
    read = "; ".join(facts)
    notes = []
    if len(rs) < 10:
        notes.append("With fewer than 10 studies tau2 is poorly known, which only `posterior` fully allows for.")
    return Findings(rows, read, notes, {"studies": lambda: studies, "forest": lambda: _forest(studies, level)})


class _Scale(NamedTuple):
    """The studies' effects as a method pools them, on Fisher's z or on r, and their sampling variances."""

    effects: Floats
    variances: Floats
    is_z: bool

    def spread(self, tau2: float) -> dict[str, float]:
        q = float(pooling.misfit(self.effects, self.variances))
        return {"tau2": tau2, "q": q, "i2": pooling.share_between(self.variances, tau2)}


def _rows(data_set: DataSet, level: float) -> list[Row]:
    from scipy.special import stdtrit

    rs, ns = data_set.quantity("study_r"), data_set.quantity("study_n")
    z_scale = _Scale(data_set.quantity("study_z"), data_set.quantity("study_z_variance"), is_z=True)
    r_scale = _Scale(rs, pooling.variances_of_r(rs, ns), is_z=False)
    normal, student = critical_z(level), float(stdtrit(len(rs) - 1, 0.5 + level / 2))
    moments = with_wald_test(data_set.apply(dersimonian_laird), on_z=True)
    by_size = with_wald_test(data_set.apply(hunter_schmidt), on_z=False)
    return [
        _posterior_row(data_set, level, z_scale),
        _row("reml", data_set.apply(meta_reml), _pooled(data_set, "reml"), student, z_scale),
        _row("dersimonian_laird", moments, _pooled(data_set, "moments"), normal, z_scale),
        _row("hunter_schmidt", by_size, _pooled(data_set, "by_size"), normal, r_scale),
    ]


def _posterior_row(data_set: DataSet, level: float, scale: _Scale) -> Row:
    mixture = Mixture._make(data_set.quantity(f"posterior_{field}") for field in Mixture._fields)
    tau2s = data_set.quantity("posterior_tau2")
    following = pooling.next_study(mixture, tau2s)
    low, high = (float(np.tanh(following.quantile(0.5 + side * level / 2))) for side in (-1, 1))
    mean, sd, df = map(float, pooling.as_students_t(following))
    spread = scale.spread(float(mixture.weights @ tau2s))
    prior = {"prior_mean": math.tanh(mean), "prior_sd": sd / math.cosh(mean) ** 2, "prior_df": df}
    return row_of(
        "posterior", data_set.apply(meta_posterior), prediction_low=low, prediction_high=high, **spread, **prior
    )


def _pooled(data_set: DataSet, method: str) -> pooling.Pooled:
    return pooling.Pooled._make(data_set.quantity(f"{method}_{field}") for field in pooling.Pooled._fields)


def _row(name: str, found: Estimate, pooled: pooling.Pooled, critical: float, scale: _Scale) -> Row:
    """A new study's true correlation is uncertain by the spread of the true ones, and by the error of their mean."""
    to_r, tau2 = 1 - found.estimate**2 if scale.is_z else 1.0, float(pooled.tau2)
    sd = math.sqrt(tau2 + (found.se / to_r) ** 2)
    ends = pooled.mean + critical * sd * np.array([-1, 1])
    low, high = (np.tanh(ends) if scale.is_z else np.clip(ends, -1, 1)).tolist()
    spread = scale.spread(tau2)
    prior = {"prior_mean": float(found.estimate), "prior_sd": to_r * sd}
    return row_of(name, found, prediction_low=low, prediction_high=high, **spread, **prior)


def _forest(studies: pl.DataFrame, level: float) -> pl.DataFrame:
    """Each study by itself, with Fisher's interval."""
    own = fisher_estimate(studies["r"].to_numpy(), fisher_se_z(studies["n"].to_numpy()), level)
    by_row = pl.format("row {}", "row")
    label = pl.col("study").fill_null(by_row) if "study" in studies.columns else by_row
    return studies.select("r", "n", study=label).with_columns(ci_low=own.ci_low, ci_high=own.ci_high)


def _shrunken(z: Floats, variances: Floats, pooled: pooling.Pooled, level: float) -> dict[str, Floats]:
    shrunken, variance = empirical_bayes(z, variances, pooled.mean, pooled.tau2)
    se_z = np.sqrt(variance + (1 - variance / variances) ** 2 * pooled.variance)
    found = fisher_estimate(np.tanh(shrunken), se_z, level)
    return {"estimate": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high, "z": shrunken, "se_z": se_z}
