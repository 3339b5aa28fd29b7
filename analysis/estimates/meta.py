"""A random-effects meta-analysis of correlations."""

import functools
import math
from numbers import Real
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl
lazy from scipy.special import stdtrit

from rhosim.analysis.findings import Findings, Row, check_level, check_range, row_of, with_wald_test
from rhosim.analysis.given.groups import Columns, analysed
from rhosim.analysis.given.reported import ARTEFACTS, artefact, refuse_impossible, reported
from rhosim.analysis.given.sources import GivenData, Reading
from rhosim.analysis.given.studies import BlankNames, StudyNames, listed
from rhosim.engine.datafiles.suspects import refuse_total
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.engine.steps.apply import DataSet
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import meta as pooling
from rhosim.estimators.artefacts import LARGEST_Z, Studies, attenuation, filled
from rhosim.estimators.correlation import critical_z, z_interval
from rhosim.estimators.jit import Floats, Integers
from rhosim.estimators.numerics.grids import Mixture
from rhosim.estimators.validity import empirical_bayes
from rhosim.experiments.methods.meta import dersimonian_laird, hunter_schmidt, meta_posterior, meta_reml
from rhosim.experiments.methods.pairs import fisher_estimate
from rhosim.experiments.registry import REGISTRY


def meta(
    *data: Any,
    r: Any = None,
    n: Any = None,
    label: Any = None,
    study: Any = None,
    blank_names: BlankNames = None,
    within_r: float | None = None,
    rxx: Any = None,
    ryy: Any = None,
    sd_ratio: Any = None,
    level: float = 0.95,
    **reading: Unpack[Reading],
) -> Findings:
    """Give arrays of correlations and sample sizes, or a frame or file and the names of `r` and `n`.

    `rxx`, `ryy` and `sd_ratio` correct the correlations, as in `validity`. Each is a column, which may have gaps, or
    one number. Rows with the same `study` (one column or a list of them; by default the column of that name, or else
    `label`) come from the same people, and are averaged. `within_r` is the correlation of their sampling errors, by
    default 1. `blank_names` says whether a row with no name goes on with the study "above", or stands "alone".

    `tau2` is on the scale that the method pools: Fisher's z, or for `hunter_schmidt` r. `table("studies")` gives
    each study's empirical Bayes estimate under `reml`. `label` names the studies: by default `study`, or their rows.
    """
    check_level(level)
    check_range("within_r", 1.0 if within_r is None else within_r, 0, 1)
    if blank_names not in (None, "above", "alone"):
        raise InputError(f"blank_names is 'above' or 'alone', not {blank_names!r}")
    given = GivenData(data, reading)
    r_name, n_name = given.numeric("r", r), given.numeric("n", n)
    label_name = None if label is None else given.labels("label", label)
    keys = study if given.names_columns(study) else [] if study is None else [study]
    names = StudyNames([given.labels("study", key) for key in keys], label_name, blank_names, r_name, n_name)
    asked = {
        role: float(value) if isinstance(value, Real) else given.numeric(role, value)
        for role, value in zip(ARTEFACTS, (rxx, ryy, sd_ratio), strict=True)
        if value is not None
    }
    table = given.table(filled=names.filled)
    if not names.keys(table) and (within_r is not None or blank_names):
        option = "--blank-names" if blank_names else "--within-r"
        raise InputError(f"{option} is for several correlations from one study; say which they are with --study COL")
    rs, ns = reported(table, r_name), reported(table, n_name, example=120)
    table.refuse(abs(rs) >= 1, r_name, rs, "is not a correlation between -1 and 1")
    table.refuse(ns <= 3, n_name, ns, "is too small a sample; a study needs more than 3 people")
    refuse_total(table, n_name, ns)
    columns = {"r": rs, "n": ns} | {role: artefact(table, role, one) for role, one in asked.items()}
    refuse_impossible(table, r_name, columns)
    columns |= names.columns(table, ns)
    findings = analysed(table, given.by, columns, functools.partial(_fit, within_r=within_r, level=level), "posterior")
    findings.notes[:0] = names.notes
    findings.notes += [
        f"The column '{role}' is not used. To correct for {what}, say --{role.replace('_', '-')} {role}."
        for role, what in ARTEFACTS.items()
        if role not in asked and table.has(role)
    ]
    return findings


def _fit(table: Table, columns: Columns, within_r: float | None, level: float) -> Findings:
    used = np.isfinite(columns["r"] + columns["n"])
    rs, ns, places = columns["r"][used], columns["n"][used], table.rows[used]
    _, first_rows, ids = np.unique(columns["id"][used], return_index=True, return_inverse=True)
    if len(first_rows) < 2:
        raise InputError(
            f"{table.name}: a meta-analysis takes at least 2 studies with r and n, and there are {len(first_rows)}"
        )
    artefacts = {role: columns[role][used] for role in ARTEFACTS if role in columns}
    notes = _on_artefacts(table, artefacts, ids)
    data = {"study_r": rs, "study_n": ns} | {f"study_{role}": values for role, values in artefacts.items()}
    sizes = np.zeros(len(first_rows))
    np.maximum.at(sizes, ids, ns)
    facts = [f"{len(sizes):,} studies of {sizes.sum():,.0f} people"]
    own = {"r": rs, "n": sizes}
    within = 1.0 if within_r is None else within_r
    by_study = Studies(rs.shape, ids, within)
    if len(sizes) < len(rs):
        data |= {"study_id": ids, "study_within_r": within}
        own |= {"r": by_study.mean(rs, ns), "correlations": np.bincount(ids)}
        facts[0] = f"{len(rs):,} correlations from {facts[0]}"
        notes.append(
            "Rows of one study are taken to be of the same people, and are averaged. Their errors are taken to "
            f"correlate {within:g} (--within-r)."
        )
    elif within_r is not None:
        notes.append("No study has several correlations, so --within-r changes nothing.")
    data_set = REGISTRY.data_set(data, level)
    z, variances, reml = data_set.quantity("study_z"), data_set.quantity("study_z_variance"), _pooled(data_set, "reml")
    values = [filled(artefacts.get(role), by_study).values for role in ARTEFACTS] if artefacts else []
    if artefacts:
        if abs(reml.mean) >= LARGEST_Z:
            raise InputError(f"{table.name}: the correlations are higher than these reliabilities and SD ratios allow")
        own["corrected_r"] = by_study.mean(rs / attenuation(rs, *values), ns)
        if (is_too_high := rs**2 > values[0] * values[1]).any():
            notes.append(
                f"An r is higher than its reliabilities allow, and is shown as corrected to ±1: "
                f"{listed(places[is_too_high])}. It is pooled all the same, since chance can do that; check it."
            )
    rows = _rows(data_set, level)
    rows[0]["corrected_for"] = [role for role, given in artefacts.items() if np.any(abs(given - 1) > 0)]
    labels = {"study": columns["study"].filter(used).gather(first_rows)} if "study" in columns else {}
    studies = pl.DataFrame({"row": places[first_rows], **labels} | own | _shrunken(z, variances, reml, level))
    if not used.all():
        facts.append(f"{np.sum(~used):,} rows lack r or n and are left out ({listed(table.rows[~used])})")
    if len(sizes) < 10:
        notes.append("With fewer than 10 studies tau2 is poorly known, which only `posterior` fully allows for.")
    tables = {"studies": lambda: studies, "forest": lambda: _forest(studies, by_study, rs, ns, values, level)}
    return Findings(rows, "; ".join(facts), notes, tables)


def _on_artefacts(table: Table, artefacts: dict[str, Floats], ids: Integers) -> list[str]:
    """What was corrected for, and how many studies lack each value."""
    notes, studies = [], ids.max() + 1
    for role, values in artefacts.items():
        reporting = np.count_nonzero(np.bincount(ids, np.isfinite(values)))
        if not reporting:
            raise InputError(f"{table.name}: no study gives {role}; leave it out, or give one number for all studies")
        note = f"Corrected for {ARTEFACTS[role]}."
        if reporting < studies:
            note += f" {studies - reporting:,} of {studies:,} studies lack {role}, and take the mean of the others."
        if role == "sd_ratio" and np.nanmedian(values) > 1:
            note += " Most SD ratios are above 1, so the studies vary more than applicants do. Are they upside down?"
        notes.append(note)
    return notes


class _Scale(NamedTuple):
    """The studies' effects as a method pools them, on Fisher's z or on r, and their sampling variances."""

    effects: Floats
    variances: Floats
    is_z: bool

    def spread(self, tau2: float) -> dict[str, float]:
        q = float(pooling.misfit(self.effects, self.variances))
        return {"tau2": tau2, "q": q, "i2": pooling.share_between(self.variances, tau2)}


def _rows(data_set: DataSet, level: float) -> list[Row]:
    z_scale = _Scale(data_set.quantity("study_z"), data_set.quantity("study_z_variance"), is_z=True)
    r_scale = _Scale(data_set.quantity("study_effect"), data_set.quantity("study_effect_variance"), is_z=False)
    normal, student = critical_z(level), float(stdtrit(len(z_scale.effects) - 1, 0.5 + level / 2))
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


def _forest(
    studies: pl.DataFrame, by_study: Studies, rs: Floats, ns: Floats, artefacts: list[Floats], level: float
) -> pl.DataFrame:
    """Each study by itself, with Fisher's interval, whose ends are corrected as its r is."""
    se_z = by_study.in_rows(np.sqrt(by_study.variance_of_mean(1 / (ns - 3), ns - 3)))
    ends = z_interval(rs, critical_z(level) * se_z)
    low, high = (by_study.mean(end / attenuation(end, *artefacts) if artefacts else end, ns) for end in ends)
    by_row = pl.format("row {}", "row")
    label = pl.col("study").fill_null(by_row) if "study" in studies.columns else by_row
    shown = {"r": "corrected_r", "observed_r": "r"} if artefacts else {"r": "r"}
    return studies.select("n", **shown, study=label).with_columns(ci_low=low, ci_high=high)


def _shrunken(z: Floats, variances: Floats, pooled: pooling.Pooled, level: float) -> dict[str, Floats]:
    shrunken, variance = empirical_bayes(z, variances, pooled.mean, pooled.tau2)
    se_z = np.sqrt(variance + (1 - variance / variances) ** 2 * pooled.variance)
    found = fisher_estimate(np.tanh(shrunken), se_z, level)
    return {"estimate": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high, "z": shrunken, "se_z": se_z}
