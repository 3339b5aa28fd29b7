"""What `rhosim estimate` prints and writes."""

from collections.abc import Sequence
from pathlib import Path

from rhosim.engine.errors import InputError
lazy from rhosim import estimate
lazy from rhosim.analysis.findings import Findings
lazy from rhosim.cli.terminal import describe_findings
lazy from rhosim.engine.datafiles.writing import csv_of
lazy from rhosim.engine.files import write_for_user


def report(
    findings: Findings, sources: Sequence[Path], as_json: bool, plot: Path | None, **outputs: Path | None
) -> None:
    for path in filter(None, (plot, *outputs.values())):
        if path.exists() and any(map(path.samefile, sources)):
            raise InputError(f"{path} is the data file; choose another name")
    if plot:
        estimate.plot(findings, plot)
    for name, target in outputs.items():
        if target:
            table = findings.table("nearest" if name == "matrix" and "nearest" in findings.tables else name)
            write_for_user(target, csv_of(table))
    describe_findings(findings, as_json)
