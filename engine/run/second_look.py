"""The measures that take a second look at a study's kept replicates."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rhosim.engine.measures import formulas
from rhosim.engine.measures.kept import KEPT_NUMBERS, kept
from rhosim.engine.measures.table import MEASURES
from rhosim.engine.measures.totals import Totals
from rhosim.engine.output.replicates import KeptRow
from rhosim.engine.output.summary import finite_or_null
from rhosim.engine.run.stock import Stock
from rhosim.engine.spec.study import Study


class SecondLook:
    def __init__(self, study: Study, totals: Totals, summary: pl.DataFrame) -> None:
        self._totals, self._summary = totals, summary
        self._means = summary["mean"].to_numpy()
        self._hits = np.where(np.isnan(self._means), np.nan, 0.0)

    def at(self, stock: Stock) -> Iterator[KeptRow]:
        totals = self._totals
        for series, outcome, truths in stock.kept(whole_cells=False):
            for row in range(*totals.series.searchsorted((series, series + 1))):
                one = kept(outcome, truths, totals.estimands[totals.estimand[row]])
                low, high = (one.columns[KEPT_NUMBERS.index(end)] for end in ("ci_low", "ci_high"))
                if low is not None and high is not None:
                    self._hits[row] += np.count_nonzero((low <= self._means[row]) & (self._means[row] <= high))
                yield row, one

    def summary(self) -> pl.DataFrame:
        measure = MEASURES["coverage_unbiased"]
        with np.errstate(all="ignore"):
            share, mcse = formulas.proportion(self._hits, measure.out_of.formula(self._totals))
        return self._summary.with_columns(finite_or_null(measure.name, share), finite_or_null(measure.mcse_name, mcse))
