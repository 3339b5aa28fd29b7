"""A random-effects meta-analysis of correlations."""

from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.findings import Findings, Row, check_level, row_of
from rhosim.analysis.sources import Source, what_was_read
from rhosim.engine.datafiles.table import Format
from rhosim.engine.errors import InputError
from rhosim.engine.steps.definitions import Estimate
from rhosim.estimators import meta as pooling
from rhosim.estimators.correlation import critical_z
from rhosim.estimators.jit import Floats
from rhosim.estimators.validity import empirical_bayes
from rhosim.experiments.methods.pairs import fisher_estimate


def meta(*data: Any, r: Any = None, n: Any = None, level: float = 0.95, format: Format | None = None) -> Findings:
    """Give arrays of correlations and sample sizes, or a frame or file and the names of `r` and `n`.

    `tau2` is on the scale that the method pools: Fisher's z, or for `hunter_schmidt` r. `table("studies")` gives
    each study's empirical Bayes estimate under `reml`.
    """
    check_level(level)
    source = Source(data, format)
    r_name, n_name = source.take("r", r), source.take("n", n)
    table = source.table()
    rs, ns = table.numbers(r_name), table.numbers(n_name)
    table.refuse(abs(rs) >= 1, r_name, pl.Series(rs), "is not a correlation between -1 and 1")
    table.refuse(ns <= 3, n_name, pl.Series(ns), "is too small a sample; a study needs more than 3 people")
    used = np.isfinite(rs + ns)
    rs, ns = rs[used], ns[used]
    if len(rs) < 2:
        raise InputError(
            f"{table.name}: a meta-analysis takes at least 2 studies with r and n, and there are {len(rs)}"
        )
    z, variances = np.arctanh(rs), 1 / (ns - 3)
    reml = pooling.reml(z, variances)
    by_size = pooling.hunter_schmidt(rs, ns, (1 - np.average(rs, weights=ns) ** 2) ** 2 / (ns - 1))
    se, margin = np.sqrt(by_size.variance), critical_z(level) * np.sqrt(by_size.variance)
    rows = [
        _from_z("reml", reml, level),
        _from_z("dersimonian_laird", pooling.dersimonian_laird(z, variances), level),
        _row(
            "hunter_schmidt",
            Estimate(by_size.mean, se, max(-1, by_size.mean - margin), min(1, by_size.mean + margin)),
            by_size,
            1.0,
        ),
    ]
    studies = pl.DataFrame({"row": table.rows[used], "r": rs, "n": ns} | _shrunken(z, variances, reml, level))
    skipped = ", ".join(map(str, table.rows[~used][:10].tolist()))
    read = what_was_read(
        table,
        f"{len(rs):,} studies of {ns.sum():,.0f} people",
        *[f"{np.sum(~used):,} rows lack r or n and are left out (rows {skipped})"] * bool(skipped),
    )
    notes = ["With fewer than 10 studies tau2 is poorly known, and the intervals are too narrow."] * (len(rs) < 10)
    return Findings(
        rows,
        read,
        notes,
        {"studies": lambda: studies, "points": lambda: studies.select("r", **{"empirical Bayes estimate": "estimate"})},
    )


def _from_z(name: str, pooled: pooling.Pooled, level: float) -> Row:
    mean = np.tanh(pooled.mean)
    return _row(name, fisher_estimate(mean, np.sqrt(pooled.variance), level), pooled, float(1 - mean**2))


def _row(name: str, found: Estimate, pooled: pooling.Pooled, to_r: float) -> Row:
    """A new study's true correlation is uncertain by the spread of the true ones, and by the error of their mean."""
    prior = {"prior_mean": float(found.estimate), "prior_sd": to_r * float(np.sqrt(pooled.tau2 + pooled.variance))}
    return row_of(name, found, tau2=float(pooled.tau2), **prior)


def _shrunken(z: Floats, variances: Floats, pooled: pooling.Pooled, level: float) -> dict[str, Floats]:
    shrunken, variance = empirical_bayes(z, variances, pooled.mean, pooled.tau2)
    se_z = np.sqrt(variance + (1 - variance / variances) ** 2 * pooled.variance)
    found = fisher_estimate(np.tanh(shrunken), se_z, level)
    return {"estimate": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high, "z": shrunken, "se_z": se_z}
