"""The papers' numbers, each with its verdict."""

import math
from collections.abc import Iterator

import polars as pl

from rhosim.experiments.papers.verdicts import Claim, near, value_of

# Brown & Forsythe (1974), Table 1, as Miratrix & Pustejovsky transcribe it: in percent, of 10,000 replicates.
_TESTS, _ALPHAS = ("anova_f", "f_star", "welch", "james"), ("10", "05", "01")
_SIZES = {
    "A": ("10.2 7.8 9.6 13.3", "4.9 3.4 4.5 7.9", "0.9 0.5 0.8 2.4"),
    "B": ("12.0 8.9 10.3 13.8", "6.7 4.1 4.7 8.1", "1.7 0.7 0.8 2.7"),
    "C": ("9.9 9.5 10.8 12.1", "5.1 4.8 5.7 6.7", "1.1 1.0 1.6 2.1"),
    "D": ("5.9 10.3 9.8 10.8", "3.0 5.7 4.9 5.6", "0.6 1.4 0.9 1.3"),
    "E": ("21.9 11.0 11.3 12.9", "14.4 6.2 6.5 7.7", "5.6 1.8 2.0 2.9"),
    "F": ("10.1 9.8 10.0 10.6", "5.1 5.7 5.0 5.5", "1.0 1.5 0.9 1.1"),
    "G": ("11.4 10.7 10.1 10.6", "6.3 5.7 5.0 5.4", "1.8 1.5 1.1 1.3"),
    "H": ("10.3 10.3 10.2 10.5", "4.9 5.1 5.0 5.3", "1.1 1.0 1.0 1.2"),
    "I": ("17.3 11.1 10.5 10.9", "10.8 6.2 5.5 5.8", "3.9 1.8 1.2 1.3"),
    "J": ("7.3 11.5 10.6 10.9", "4.0 6.5 5.4 5.6", "1.0 1.8 1.1 1.1"),
    "K": ("9.6 7.3 11.4 14.7", "4.9 3.4 6.1 9.5", "1.0 0.4 1.4 3.8"),
}
# Fritz & MacKinnon (2007), Table 3. They took 100,000 replicates for the first two tests, and 1,000 for the others.
_REPLICATES = {"joint": 100_000, "sobel": 100_000, "percentile": 1000, "bias_corrected": 1000}
_PEOPLE = {"HH": (159, 196, 162, 148), "MM": (74, 90, 78, 71), "ML": (58, 66, 59, 53), "LL": (36, 42, 36, 34)}


def brown_forsythe(summary: pl.DataFrame) -> Iterator[Claim]:
    for scenario, by_alpha in _SIZES.items():
        for alpha, sizes in zip(_ALPHAS, by_alpha, strict=True):
            for test, stated in zip(_TESTS, sizes.split(), strict=True):
                size, mcse = value_of(summary, f"size_{alpha}", scenario=scenario, estimator=test)
                theirs = math.sqrt(size * (1 - size) / 10_000)
                yield near(
                    f"{test} in {scenario}, at .{alpha}", stated, (100 * size, 100 * mcse), their_mcse=100 * theirs
                )


def fritz_mackinnon(solutions: pl.DataFrame) -> Iterator[Claim]:
    """Near 80% power, the relative error of n is about 0.8 over the root of the replicates. Both sides round up."""
    for condition, people in _PEOPLE.items():
        for (test, replicates), stated in zip(_REPLICATES.items(), people, strict=True):
            found, low, high = solutions.filter(condition=condition, estimator=test)["solution", "low", "high"].row(0)
            theirs = math.hypot(0.8 * stated / math.sqrt(replicates), 12**-0.5)
            yield near(f"{test} in {condition}", str(stated), (found, (high - low) / 3.92), their_mcse=theirs)
