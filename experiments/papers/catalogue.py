"""The four papers, the bundled studies that reproduce each, and their claims."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rhosim.experiments.papers.barchard import claims as barchard
from rhosim.experiments.papers.brannick import claims as brannick
from rhosim.experiments.papers.haines import claims as haines
from rhosim.experiments.papers.halpern import claims as halpern
from rhosim.experiments.papers.verdicts import Claim, Studies


class Paper(NamedTuple):
    authors: str
    subject: str
    studies: tuple[str, ...]
    claims: Callable[[Studies], Iterator[Claim]]


NEEDS_DATA = "hcp_resampling"
PAPERS = (
    Paper(
        "Halpern & Gureckis",
        "Missing data: what behaviour-only people add to a brain-behaviour study.",
        ("halpern_examples", "anderson_grid", "trait_recovery", "group_power", NEEDS_DATA, "anderson_tempered"),
        halpern.claims,
    ),
    Paper(
        "Barchard & Russell",
        "Censoring: what it does to a correlation, and how well maximum likelihood undoes it.",
        ("censoring_effects", "censoring_grid"),
        barchard.claims,
    ),
    Paper(
        "Haines",
        "Measurement error: how to estimate a correlation between noisy person-level measures.",
        ("haines_distributions", "haines_rmse_by_n"),
        haines.claims,
    ),
    Paper(
        "Brannick, Hall & Liu",
        "Range restriction: empirical Bayes estimates of a local validity.",
        ("brannick_validity", "empirical_bayes_grid"),
        brannick.claims,
    ),
)
