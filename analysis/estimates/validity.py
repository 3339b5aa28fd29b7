"""A local validity study, corrected and combined with what earlier studies say."""

import json
import math
import os
from pathlib import Path
from typing import Any

from rhosim.analysis.findings import Findings, check_level, check_range, row_of, with_wald_test
from rhosim.analysis.given.reported import ARTEFACTS
from rhosim.engine.errors import InputError
from rhosim.engine.files import read_bytes
from rhosim.experiments.methods.validity import empirical_bayes, raju, validity_posterior
from rhosim.experiments.registry import REGISTRY


def validity(
    r: float,
    n: int,
    ryy: float = 1.0,
    sd_ratio: float = 1.0,
    prior_mean: float | None = None,
    prior_sd: float | None = None,
    *,
    rxx: float = 1.0,
    prior: Findings | str | os.PathLike[str] | None = None,
    level: float = 0.95,
) -> Findings:
    """`sd_ratio` is the SD of x in the study over that in applicants; the reliabilities are the study's own.

    `prior` is a result of `meta`, or a file of its JSON, in place of `prior_mean` and `prior_sd`.
    """
    check_level(level)
    check_range("r", r, -1, 1, "()")
    check_range("n", n, 3, math.inf, "[)")
    check_range("sd_ratio", sd_ratio, 1e-6, 1e6)
    for name, reliability in (("ryy", ryy), ("rxx", rxx)):
        check_range(f"the reliability {name}", reliability, 0, 1, "(]")
    if r * r >= rxx * ryy:
        raise InputError(f"r = {r:g} is higher than these reliabilities allow, which is {math.sqrt(rxx * ryy):.3f}")
    prior_df, notes = math.inf, []
    if prior is not None:
        if prior_mean is not None or prior_sd is not None:
            raise InputError("give the prior once: as a meta-analysis, or by its mean and SD")
        prior_mean, prior_sd, prior_df, corrected_for = _prior_of(prior)
        notes = _on_scales(corrected_for, {"rxx": rxx, "ryy": ryy, "sd_ratio": sd_ratio})
    if (prior_mean is None) != (prior_sd is None):
        raise InputError("a prior needs both its mean and its SD")
    study = {"pair_r": float(r), "pair_count": n, "restricted_ryy": ryy, "sd_ratio": sd_ratio, "rxx": rxx}
    study |= {"predictive_mean": prior_mean or 0.0, "predictive_df": prior_df}
    study["predictive_sd"] = math.inf if prior_sd is None else prior_sd
    data_set = REGISTRY.data_set(study | {"prior_mean": prior_mean, "prior_sd": prior_sd}, level)
    rows = [row_of("raju", with_wald_test(data_set.apply(raju), on_z=False))]
    read = f"Read r = {r:g}, n = {n:,}, ryy = {ryy:g}, SD ratio = {sd_ratio:g}"
    if sd_ratio > 1:
        notes.append(
            "The SD ratio is above 1, which says that the study varies more than applicants do. Is it upside down?"
        )
    if n < 100:
        notes.append("With fewer than 100 people the corrected r is skewed, so only `posterior`'s interval holds.")
    if prior_mean is not None and prior_sd is not None:
        check_range("prior_mean", prior_mean, -1, 1)
        check_range("prior_sd", prior_sd, 0, 1e6)
        rows.insert(0, row_of("empirical_bayes", with_wald_test(data_set.apply(empirical_bayes), on_z=False)))
        read += f", and a prior of {prior_mean:.4g} with SD {prior_sd:.4g}"
    rows.insert(0, row_of("posterior", data_set.apply(validity_posterior)))
    return Findings(rows, f"{read}.", notes)


def _prior_of(meta: Findings | str | os.PathLike[str]) -> tuple[float, float, float, set[str]]:
    content: Any = meta if isinstance(meta, Findings) else read_bytes(Path(meta))
    try:
        rows = content.rows if isinstance(content, Findings) else json.loads(content)
        (first,) = (row for row in rows if row.get("estimator") == rows[0].get("estimator"))
        mean, sd, df = float(first["prior_mean"]), float(first["prior_sd"]), float(first.get("prior_df", math.inf))
        corrected_for = set(first.get("corrected_for", ()))
    except ValueError, LookupError, TypeError, AttributeError:
        raise InputError(
            "the prior must be a result of `meta` without groups, or a file written by `rhosim estimate meta --json`"
        ) from None
    check_range("prior_df", df, 2, math.inf, "(]")
    return mean, sd, df, corrected_for


def _on_scales(corrected_for: set[str], local: dict[str, float]) -> list[str]:
    """A prior and a study that are corrected for different things do not estimate the same correlation."""
    notes = []
    if lacking := [what for role, what in ARTEFACTS.items() if local[role] != 1 and role not in corrected_for]:
        notes.append(
            f"This study is corrected for {' and '.join(lacking)}, but the prior is not. Unless its correlations were "
            "corrected beforehand, it pulls the estimate towards 0; give `meta` the same corrections."
        )
    if extra := [what for role, what in ARTEFACTS.items() if local[role] == 1 and role in corrected_for]:
        notes.append(f"The prior is corrected for {' and '.join(extra)}, but this study is not.")
    return notes
