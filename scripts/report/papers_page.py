"""`index.html`: every figure under its paper's name, and the papers' claims."""

import functools
from urllib.parse import quote

from rhosim.experiments.papers.catalogue import Paper
from rhosim.experiments.papers.verdicts import ERRORS_ALLOWED, Claim, Studies
from rhosim.scripts.report.page import exhibits, page
from rhosim.scripts.report.tables import with_error

MARK = '<meta name="generator" content="rhosim">'


def papers_page(studies: Studies, claims: dict[Paper, list[Claim]]) -> str:
    def address(study: str, file: str) -> str:
        return quote(f"{study}/{file}")

    shown = {name: exhibits(results, functools.partial(address, name)) for name, results in studies.items()}
    ours = functools.partial(with_error, digits=4)
    return page("index.html", claims=claims, studies=studies, exhibits=shown, ours=ours, errors_allowed=ERRORS_ALLOWED)
