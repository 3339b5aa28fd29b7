"""Reproducing all four papers."""

from pathlib import Path

from rhosim.cli.terminal import say
from rhosim.engine.errors import InputError
from rhosim.engine.files import write_atomically
from rhosim.engine.run.workers.pools import worker_count
from rhosim.experiments.papers.catalogue import NEEDS_DATA, PAPERS
from rhosim.scripts.report.painters import Painters
from rhosim.scripts.report.papers_page import MARK, papers_page
from rhosim.studies import bundled_specs, execute, open_spec, resolved


def reproduce(out: Path, jobs: int | None, hcp: Path | None) -> None:
    index = out / "index.html"
    if index.exists() and not (index.is_file() and MARK.encode() in index.read_bytes()):
        raise InputError(f"{index} was not written by rhosim, so it stays; move it or choose another --out")
    names = [name for paper in PAPERS for name in paper.studies if hcp or name != NEEDS_DATA]
    changes = {NEEDS_DATA: {"design.data": hcp}}
    checked = {name: resolved(open_spec(bundled_specs()[name], changes=changes.get(name))) for name in names}
    studies = {}
    with Painters(worker_count(jobs)) as painters:
        for number, (name, study) in enumerate(checked.items(), 1):
            say(f"[{number}/{len(names)}] {name}", aside=True)
            if results := execute(study, out / name, jobs=jobs, painters=painters).results:
                studies[name] = results
    claims = {paper: list(paper.claims(studies)) for paper in PAPERS}
    write_atomically(index, papers_page(studies, claims).encode())
    for paper, rows in claims.items():
        say(f"{paper.authors}: {sum(claim.agrees for claim in rows)} of {len(rows)} claims agree")
    say(f"Figures and claims: {index}")
