"""Reproducing all four papers, and two published simulation studies."""

from pathlib import Path

from rhosim.cli.terminal import aligned, say
from rhosim.engine.errors import InputError
from rhosim.engine.files import write_atomically
from rhosim.engine.run.workers.pools import worker_count
from rhosim.experiments.papers.catalogue import NEEDS_DATA, PAPERS
from rhosim.experiments.papers.published import claims as published
from rhosim.scripts.report.painters import Painters
from rhosim.scripts.report.papers_page import MARK, papers_page
from rhosim.scripts.report.tables import TextTable, with_error
from rhosim.solving import solve
from rhosim.studies import bundled_specs, execute, open_spec, resolved, run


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


def check_published(out: Path, jobs: int | None) -> None:
    specs = bundled_specs()
    sizes = run(specs["brown_forsythe"], out / "brown_forsythe", jobs=jobs).summary
    people = solve(specs["fritz_mackinnon"], out / "fritz_mackinnon", jobs=jobs)
    papers = {
        "Brown & Forsythe": published.brown_forsythe(sizes),
        "Fritz & MacKinnon": published.fritz_mackinnon(people),
    }
    for authors, claims in papers.items():
        rows = [
            [one.statement, one.stated, with_error(one.ours, one.mcse), "agrees" if one.agrees else "differs"]
            for one in claims
        ]
        say(aligned(TextTable(["", "paper", "ours (MCSE)", "verdict"], rows, [False, True, True, False])))
        say(f"{authors}: {sum(row[-1] == 'agrees' for row in rows)} of {len(rows)} values agree\n")
