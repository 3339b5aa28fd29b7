"""What `rhosim estimate` prints and writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rhosim.engine.errors import InputError

if TYPE_CHECKING:
    from rhosim.analysis.findings import Findings


def report(
    findings: "Findings", sources: Sequence[Path], as_json: bool, plot: Path | None, **outputs: Path | None
) -> None:
    from rhosim import estimate
    from rhosim.cli.terminal import describe_findings
    from rhosim.engine.datafiles.writing import csv_of
    from rhosim.engine.files import write_for_user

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
