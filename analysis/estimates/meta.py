"""A random-effects meta-analysis of correlations."""

from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.findings import Findings, Row, check_level, row_of
from rhosim.analysis.sources import GivenData, what_was_read
from rhosim.engine.datafiles.table import Format
from rhosim.engine.errors import InputError
from rhosim.engine.steps.apply import DataSet
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import meta as pooling
from rhosim.estimators.jit import Floats
from rhosim.estimators.validity import empirical_bayes
from rhosim.experiments.methods.meta import dersimonian_laird, hunter_schmidt, meta_reml
from rhosim.experiments.methods.pairs import fisher_estimate
from rhosim.experiments.registry import REGISTRY


def meta(*data: Any, r: Any = None, n: Any = None, level: float = 0.95, format: Format | None = None) -> Findings:
    """Give arrays of correlations and sample sizes, or a frame or file and the names of `r` and `n`.

    `tau2` is on the scale that the method pools: Fisher's z, or for `hunter_schmidt` r. `table("studies")` gives
    each study's empirical Bayes estimate under `reml`.
    """
    check_level(level)
    given = GivenData(data, format)
    r_name, n_name = given.take("r", r), given.take("n", n)
    table = given.table()
    rs, ns = table.numbers(r_name), table.numbers(n_name)
    table.refuse(abs(rs) >= 1, r_name, pl.Series(rs), "is not a correlation between -1 and 1")
    table.refuse(ns <= 3, n_name, pl.Series(ns), "is too small a sample; a study needs more than 3 people")
    used = np.isfinite(rs + ns)
    rs, ns = rs[used], ns[used]
    if len(rs) < 2:
        raise InputError(
            f"{table.name}: a meta-analysis takes at least 2 studies with r and n, and there are {len(rs)}"
        )
    data_set = REGISTRY.data_set({"study_r": rs, "study_n": ns}, level)
    reml = _pooled(data_set, "reml")
    rows = [
        _row("reml", data_set.apply(meta_reml), reml, on_z=True),
        _row("dersimonian_laird", data_set.apply(dersimonian_laird), _pooled(data_set, "moments"), on_z=True),
        _row("hunter_schmidt", data_set.apply(hunter_schmidt), _pooled(data_set, "by_size"), on_z=False),
    ]
    shrunken = _shrunken(data_set.quantity("study_z"), data_set.quantity("study_z_variance"), reml, level)
    studies = pl.DataFrame({"row": table.rows[used], "r": rs, "n": ns} | shrunken)
    facts = [f"{len(rs):,} studies of {ns.sum():,.0f} people"]
    if not used.all():
        skipped = ", ".join(map(str, table.rows[~used][:10].tolist()))
        facts.append(f"{np.sum(~used):,} rows lack r or n and are left out (rows {skipped})")
    read = what_was_read(table, *facts)
    notes = []
    if len(rs) < 10:
        notes.append("With fewer than 10 studies tau2 is poorly known, and the intervals are too narrow.")
    return Findings(
        rows,
        read,
        notes,
        {"studies": lambda: studies, "points": lambda: studies.select("r", **{"empirical Bayes estimate": "estimate"})},
    )


def _pooled(data_set: DataSet, method: str) -> pooling.Pooled:
    return pooling.Pooled._make(data_set.quantity(f"{method}_{field}") for field in pooling.Pooled._fields)


def _row(name: str, found: Estimate, pooled: pooling.Pooled, on_z: bool) -> Row:
    """A new study's true correlation is uncertain by the spread of the true ones, and by the error of their mean."""
    to_r = 1 - found.estimate**2 if on_z else 1.0
    prior = {"prior_mean": float(found.estimate), "prior_sd": to_r * float(np.sqrt(pooled.tau2 + pooled.variance))}
    return row_of(name, found, tau2=float(pooled.tau2), **prior)


def _shrunken(z: Floats, variances: Floats, pooled: pooling.Pooled, level: float) -> dict[str, Floats]:
    shrunken, variance = empirical_bayes(z, variances, pooled.mean, pooled.tau2)
    se_z = np.sqrt(variance + (1 - variance / variances) ** 2 * pooled.variance)
    found = fisher_estimate(np.tanh(shrunken), se_z, level)
    return {"estimate": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high, "z": shrunken, "se_z": se_z}
