"""The design of `missing`, with people drawn with replacement from the rows of a data file."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.correlation import pair_moments
from rhosim.estimators.jit import Floats, Numbers, jit
from rhosim.estimators.missing import growth_of
from rhosim.experiments.methods.pairs import PAIR_STATISTICS
from rhosim.experiments.registry import REGISTRY
lazy from rhosim.engine.datafiles.format import Format
lazy from rhosim.engine.datafiles.reading import Wanted, read_table
lazy from rhosim.engine.datafiles.suspects import refuse_summary_rows

MOST_DRAWN = 50_000
_WHERE_TO_GET_IT = (
    "Give a file with --set design.data=FILE. For hcp_resampling, get the open-access behavioural table of the "
    "WU-Minn Human Connectome Project's young adults from humanconnectome.org, under its data use terms, and keep "
    "the eight columns that the spec names"
)


@dataclass
class Parameters:
    """Rows of a file, drawn with replacement. The truth is the correlation in all the rows used."""

    data: Annotated[Path, _WHERE_TO_GET_IT]
    x: str
    y: str
    n_xy: Annotated[int, Ge(3), Le(MOST_DRAWN)]
    n_x: Annotated[int, Ge(0), Le(MOST_DRAWN)]
    complete: bool = False

    def check(self) -> None:
        if not np.isfinite(population_r(self.data, self.x, self.y, self.complete)):
            raise ValueError(f"{self.data.name}: {self.x} and {self.y} must both vary, in rows that have no gap")


@functools.lru_cache(maxsize=64)
def population(data: Path, x: str, y: str, complete: bool) -> tuple[Floats, Floats]:
    """The rows with both x and y; with `complete`, those with no gap in any column."""
    table = read_table([data], Wanted([x, y]), Format())
    refuse_summary_rows(table)
    xs, ys = table.numbers(x), table.numbers(y)
    used = np.isfinite(xs + ys) & (table.complete_rows() if complete else True)
    return xs[used], ys[used]


def population_r(data: Path, x: str, y: str, complete: bool) -> float:
    return pair_moments(*population(data, x, y, complete))[0]


MODEL = REGISTRY.model(
    Model("resample", Parameters, {"rho": population_r}, 250, ("x", "y", "x_extra"), Parameters.check)
)


@gives(MODEL, "paired_lots", "next_lot", form=VECTORISED)
def draw_paired_lots(draws: Draws, n_xy: int) -> tuple[Floats, Floats]:
    """Uniform draws, which pick the same rows whatever the columns."""
    return draws.generator("pairs").random((draws.size, n_xy)), draws.generator("next").random(draws.size)


@gives(MODEL, "extra_lots", form=VECTORISED)
def draw_extra_lots(draws: Draws, n_x: int) -> Floats:
    return draws.generator("extra").random((n_x, draws.size)).T.copy()  # so a larger n_x only adds people


@jit
def _pick(values: Floats, lots: Floats) -> Floats:
    picked = np.empty(lots.shape)
    for i in range(lots.shape[0]):
        for j in range(lots.shape[1]):
            picked[i, j] = values[np.uint32(lots[i, j] * len(values))]
    return picked


@jit
def _pair_statistics(x: Floats, y: Floats) -> Floats:
    found = np.empty((5, len(x)))
    for i in range(len(x)):
        found[0, i], found[1, i], found[2, i], found[3, i], found[4, i] = pair_moments(x[i], y[i])
    return found


@jit
def _growths(n: int, means: Floats, sxx: Floats, x_extra: Floats) -> Floats:
    return np.array([growth_of(n, means[i], sxx[i], x_extra[i]) for i in range(len(means))])


@gives(MODEL, "x", "y", "x_next", "y_next", *PAIR_STATISTICS, form=VECTORISED)
def pick_pairs(
    paired_lots: Floats, next_lot: Floats, data: Path, x: str, y: str, complete: bool
) -> tuple[Numbers, ...]:
    columns = population(data, x, y, complete)
    xs, ys = (_pick(column, paired_lots) for column in columns)
    x_next, y_next = (_pick(column, next_lot[None])[0] for column in columns)
    return xs, ys, x_next, y_next, float(xs.shape[1]), *_pair_statistics(xs, ys)


@gives(MODEL, "x_extra", form=VECTORISED)
def pick_extra(extra_lots: Floats, data: Path, x: str, y: str, complete: bool) -> Floats:
    return _pick(population(data, x, y, complete)[0], extra_lots)


@gives(MODEL, "extra_count", "x_growth", form=VECTORISED)
def extra_statistics(n_xy: int, pair_mean_x: Floats, pair_sxx: Floats, x_extra: Floats) -> tuple[float, Floats]:
    return float(x_extra.shape[1]), _growths(n_xy, pair_mean_x, pair_sxx, x_extra)
