"""The measures that take a second look at a study's kept replicates."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from rhosim.engine.measures import formulas
from rhosim.engine.measures.asked.cell_view import CellView
from rhosim.engine.measures.asked.definitions import Over
from rhosim.engine.measures.kept import KEPT_NUMBERS, kept
from rhosim.engine.measures.table import MEASURES, Measure
from rhosim.engine.measures.tally import Tally, parts_as_tallied
from rhosim.engine.measures.totals import Totals
from rhosim.engine.output.replicates import KeptRow
from rhosim.engine.output.summary import finite_or_null
from rhosim.engine.run.stock import Stock
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.arguments import with_paths
from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.outcomes import Outcome


class SecondLook:
    """Go through `rows`, and then take the `summary`."""

    def __init__(self, study: Study, totals: Totals, summary: pl.DataFrame) -> None:
        self._study, self._totals, self._summary = study, totals, summary
        self._means = summary["mean"].to_numpy()
        self._hits = np.where(np.isnan(self._means), np.nan, 0.0)
        self._found = {measure: np.full((len(totals), 3), np.nan) for measure in study.measures}
        self._tallies: dict[Over, list[tuple[int, range, Tally]]] = defaultdict(list)

    def rows(self, stock: Stock) -> Iterator[KeptRow]:
        each = stock.kept(whole_cells=bool(self._study.measures))
        for cell, of_cell in itertools.groupby(each, lambda one: self._study.series.cell(one[0])):
            outcomes = {}
            for series, outcome, truths in of_cell:
                outcomes[series] = outcome, truths
                for row, estimand in self._rows_of(series).items():
                    one = kept(outcome, truths, estimand)
                    low, high = (one.columns[KEPT_NUMBERS.index(end)] for end in ("ci_low", "ci_high"))
                    if low is not None and high is not None:
                        self._hits[row] += np.count_nonzero((low <= self._means[row]) & (self._means[row] <= high))
                    yield row, one
            if self._study.measures:
                with warnings.catch_warnings(action="ignore"):
                    self._measure(cell, outcomes)

    @np.errstate(all="ignore")
    def summary(self) -> pl.DataFrame:
        unbiased = MEASURES["coverage_unbiased"]
        share, mcse = formulas.proportion(self._hits, unbiased.out_of.formula(self._totals))
        columns = [finite_or_null(unbiased.name, share), finite_or_null(unbiased.mcse_name, mcse)]
        for measure, found in self._found.items():
            if isinstance(measure.use, Measure):
                self._from_tallies(measure.use, measure.over, found)
            name, of_mcse, of_count = measure.columns
            columns += [finite_or_null(name, found[:, 0]), finite_or_null(of_mcse, found[:, 1])]
            columns.append(pl.Series(of_count, np.nan_to_num(found[:, 2]).astype(np.int64)))
        return self._summary.with_columns(columns)

    def _rows_of(self, series: int) -> dict[int, str]:
        totals = self._totals
        return {
            row: totals.estimands[totals.estimand[row]]
            for row in range(*totals.series.searchsorted((series, series + 1)))
        }

    def _measure(self, cell: int, outcomes: Mapping[int, tuple[Outcome, Truths]]) -> None:
        study, program = self._study, self._study.program
        rows = {series: self._rows_of(series) for series in outcomes}
        settings = {name: with_paths(value, program.files) for name, value in study.design.parameters(cell).items()}
        settings |= {"level": program.level, "null_value": program.null_value}
        view = CellView(outcomes, {series: list(own.values()) for series, own in rows.items()}, settings)
        for series, own in rows.items():
            for over in {measure.over for measure in study.measures if isinstance(measure.use, Measure)}:
                outcome, truths = view.narrowed(series, over)
                (tally := Tally(program, is_irregular=True)).add(outcome, truths, None)
                self._tallies[over].append((series, outcome.replicates, tally))
            for measure in (measure for measure in study.measures if not isinstance(measure.use, Measure)):
                for row, estimand in own.items():
                    self._found[measure][row] = view.value(measure, series, estimand)

    def _from_tallies(self, measure: Measure, over: Over, found: np.ndarray) -> None:
        whole = self._totals
        totals = Totals(parts_as_tallied(self._tallies[over]), whole.goals, whole.index, whole.estimands[0])
        assert measure.formula
        values = np.column_stack([*measure.formula(totals), measure.out_of.formula(totals)])
        places = {
            (series, estimand): row
            for series in set(whole.series.tolist())
            for row, estimand in self._rows_of(series).items()
        }
        for series, estimand, own in zip(totals.series.tolist(), totals.estimand.tolist(), values, strict=True):
            if (row := places.get((series, totals.estimands[estimand]))) is not None:
                found[row] = own
