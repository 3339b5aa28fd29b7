"""From a study's totals to its summary and contrasts."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from rhosim.engine.measures.table import CONTRASTS, SUMMARY, Fact, Measure
from rhosim.engine.measures.times import Times
from rhosim.engine.measures.totals import Totals
from rhosim.engine.spec.study import Study
from rhosim.estimators.jit import Floats


def summary_table(study: Study, totals: Totals) -> pl.DataFrame:
    """The measures that need the kept replicates are left null."""
    return _table(study, totals, SUMMARY)


def contrast_table(study: Study, totals: Totals) -> pl.DataFrame:
    frame = _table(study, totals, CONTRASTS)
    return frame.clear() if study.program.baseline is None else frame


def finite_or_null(name: str, values: Floats) -> pl.Series:
    if not (finite := np.isfinite(values)).any():
        return pl.Series(name, dtype=pl.Float64).clear(len(values))
    return pl.Series(name, np.where(finite, values, np.nan), nan_to_null=True)


def _table(study: Study, totals: Totals, entries: Iterable[Fact | Measure]) -> pl.DataFrame:
    estimands = pl.Series("estimand", totals.estimands).gather(totals.estimand)
    with np.errstate(all="ignore"):
        columns = [column for entry in entries for column in _columns(totals, entry)]
    return study.series_frame(totals.series).with_columns(estimands, *columns)


def _columns(totals: Totals, entry: Fact | Measure) -> Iterator[pl.Series]:
    if isinstance(entry, Fact):
        values = entry.formula(totals)
        yield pl.Series(entry.name, values.astype(np.int64)) if entry.is_count else finite_or_null(entry.name, values)
    else:
        unknown = np.full(len(totals), np.nan)
        values, mcse = entry.formula(totals) if entry.formula else (unknown, unknown)
        yield finite_or_null(entry.name, values)
        yield finite_or_null(entry.mcse_name, mcse)


def time_table(study: Study, times: Times) -> pl.DataFrame:
    series = np.arange(len(study.series) if study.labels else 0)
    return study.series_frame(series).with_columns(finite_or_null("seconds", times.each(series)))
