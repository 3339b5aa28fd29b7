"""The estimators on your own data: `missing`, `censored`, `ordinal`, `trials`, `validity` and `meta`."""

import os
from pathlib import Path

from rhosim.analysis.findings import Findings
from rhosim.engine.datafiles.format import Format
from rhosim.engine.errors import InputError
from rhosim.engine.files import write_for_user
lazy from rhosim.analysis.estimates.censored import censored
lazy from rhosim.analysis.estimates.meta import meta
lazy from rhosim.analysis.estimates.missing import missing
lazy from rhosim.analysis.estimates.ordinal import ordinal
lazy from rhosim.analysis.estimates.trials import trials
lazy from rhosim.analysis.estimates.validity import validity
lazy from rhosim.scripts.plots.own_data import findings_image, groups_image

__all__ = ["Findings", "Format", "censored", "meta", "missing", "ordinal", "plot", "trials", "validity"]


def plot(findings: Findings, path: str | os.PathLike[str]) -> None:
    """Draw the estimates beside the data, as a PNG, PDF or SVG file."""
    if (kind := Path(path).suffix.lower()[1:]) not in ("png", "pdf", "svg"):
        raise InputError(f"{path}: a plot's name ends in .png, .pdf or .svg")
    if findings.by:
        write_for_user(Path(path), groups_image(findings.estimates, findings.by, kind, findings.quantity))
        return
    tables = {name: findings.table(name) for name in ("points", "matrix", "forest") if name in findings.tables}
    write_for_user(Path(path), findings_image(findings.estimates, kind, findings.quantity, **tables))
