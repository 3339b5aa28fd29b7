"""From a study's total accumulators to its tables: the summary, the contrasts and the failures."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rhosim.engine.measures import formulas as measures
from rhosim.engine.measures import moments
from rhosim.engine.measures.formulas import COUNTS, Measure, Sample
from rhosim.engine.measures.parts import Parts
from rhosim.engine.measures.tally import ANY_ESTIMAND
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.graph import Graph
from rhosim.estimators.jit import Floats, Integers


class Totals:
    """A row for each series and estimand. `goals` holds the number of replicates of each series."""

    def __init__(self, study: Study, parts: Parts, goals: Integers) -> None:
        self.study, self.parts, self.goals = study, parts, goals
        self.estimands = sorted({label.estimand for label in parts.labels} - {ANY_ESTIMAND})
        self.estimands = self.estimands or [study.program.default_estimand]
        position = {name: index for index, name in enumerate(self.estimands)}
        estimand = np.array([position.get(label.estimand, -1) for label in parts.labels], dtype=np.int64)
        self._keys = np.where(estimand[parts.label] < 0, -1, parts.series * len(position) + estimand[parts.label])
        self._rows = self._with_failed_series(np.unique(self._keys[self._keys >= 0]), len(goals))
        self.series, self.estimand = np.divmod(self._rows, len(position))
        self.replicates = goals[self.series].astype(float)

    def summary(self) -> pl.DataFrame:
        return self._frame(self.summary_columns())

    def contrasts(self) -> pl.DataFrame:
        frame = self._frame(self.contrast_columns())
        return frame.clear() if self.study.program.baseline is None else frame

    def failures(self) -> pl.DataFrame:
        """How often each reason occurs in each series, and the first replicate that has it."""
        parts = self.parts.take(self._of_kind("failure", "warning"))
        kind, estimand, reason = (
            pl.Series([label[field] for label in parts.labels], dtype=pl.String).gather(parts.label)
            for field in range(3)
        )
        frame = pl.DataFrame(
            {
                "_series": parts.series,
                "estimand": estimand.replace(ANY_ESTIMAND, None),
                "status": kind,
                "reason": reason,
                "replicates": parts.states[:, moments.COUNT].astype(np.int64),
                "replicate": parts.states[:, moments.LOWEST].astype(np.int64),
            }
        ).sort("_series", "estimand", "status", "reason")
        return self.study.series_frame(frame["_series"].to_numpy()).hstack(frame.drop("_series"))

    @np.errstate(all="ignore")
    def summary_columns(self) -> dict[str, Floats]:
        fixed, varying, fits = self._sample("estimate"), self._sample("error"), self._sample("se")
        values, intervals, tests = self._sample("estimate", "value"), self._sample("interval"), self._sample("test")
        truth = np.where(fixed.count > 0, fixed.y, varying.y)
        states = fixed.states.copy()
        states[:, moments.MEAN_X] -= fixed.y
        errors = Sample(np.where(fixed.count[:, None] > 0, states, varying.states))
        bias, relative = measures.mean(errors), measures.mean(self._sample("relative"))
        covered, widths = self._sample("coverage"), self._sample("width")
        hits = np.nan_to_num(covered.x) * covered.count
        gives_intervals = np.isin(self._estimator_and_estimand(), self._estimator_and_estimand()[covered.count > 0])
        unbounded = np.where(widths.count < intervals.count, np.nan, 1.0)
        return _flat(
            truth=self._with_constant_truths(truth, values.count == 0),
            replicates=self.replicates,
            failed=self.replicates - np.where(values.count > 0, values.count, tests.count),
            boundary=self._sample("boundary").count,
            mean=measures.mean(values),
            bias=bias,
            relative_bias=(
                np.where(fixed.count > 0, bias[0] / truth, relative[0]),
                np.where(fixed.count > 0, bias[1] / abs(truth), relative[1]),
            ),
            sd=measures.sd(values),
            mse=measures.mse(errors),
            rmse=measures.rmse(errors),
            min=values.states[:, moments.LOWEST],
            max=values.states[:, moments.HIGHEST],
            with_se=fits.count,
            model_se=measures.model_se(fits),
            model_se_error=measures.model_se_error(fits),
            intervals=intervals.count,
            coverage=measures.proportion(hits, covered.count),
            coverage_all=measures.proportion(np.where(gives_intervals, hits, np.nan), self.replicates),
            coverage_unbiased=(np.nan * truth, np.nan * truth),  # known only once the kept replicates are read
            width=(widths.x * unbounded, measures.mean(widths)[1] * unbounded),
            tested=tests.count,
            rejection=measures.proportion(tests.x * tests.count, tests.count),
        )

    @np.errstate(all="ignore")
    def contrast_columns(self) -> dict[str, Floats]:
        pairs = self._sample("contrast")
        with_truth = Sample(np.where(self._sample("estimate", "error").count[:, None] > 0, pairs.states, np.nan))
        return _flat(
            replicates=pairs.count,
            mean_diff=measures.mean(pairs),
            mse_diff=measures.mse_diff(with_truth),
            rmse_diff=measures.rmse_diff(with_truth),
            relative_precision=measures.relative_precision(pairs),
        )

    def _of_kind(self, *kinds: str) -> NDArray[np.bool_]:
        return np.array([label.kind in kinds for label in self.parts.labels], dtype=bool)[self.parts.label]

    def _sample(self, *kinds: str) -> Sample:
        found = self._of_kind(*kinds)
        if not found.any():
            return Sample(np.broadcast_to(np.nan, (len(self._rows), moments.WIDTH)))
        states = np.full((len(self._rows), moments.WIDTH), np.nan)
        states[np.searchsorted(self._rows, self._keys[found])] = self.parts.states[found]
        return Sample(states)

    def _estimator_and_estimand(self) -> Integers:
        return self._rows % (len(self.study.labels) * len(self.estimands))

    def _with_failed_series(self, rows: Integers, series_count: int) -> Integers:
        """A series that never returned gets the estimands that its estimator has in other cells."""
        estimators, estimands = len(self.study.labels), len(self.estimands)
        silent = np.setdiff1d(np.arange(series_count), rows // estimands)
        known = np.zeros((estimators, estimands), dtype=bool)
        known.flat[rows % known.size] = True
        known[~known.any(axis=1), 0] = True
        index, estimand = np.nonzero(known[silent % estimators])
        return np.union1d(rows, silent[index] * estimands + estimand)

    def _with_constant_truths(self, truth: Floats, without_estimates: NDArray[np.bool_]) -> Floats:
        graph, study = Graph(self.study.program, ""), self.study
        for row in np.flatnonzero(without_estimates).tolist() if study.program.truth else ():
            of_cell = graph.truth(study.design.parameters(self.series[row] // len(study.labels)))
            if isinstance(value := of_cell.get(self.estimands[self.estimand[row]]), float):
                truth[row] = value
        return truth

    def _frame(self, columns: Mapping[str, Floats]) -> pl.DataFrame:
        return self.study.series_frame(self.series).with_columns(
            pl.Series("estimand", self.estimands).gather(self.estimand),
            *(
                pl.Series(name, values.astype(np.int64))
                if name in COUNTS
                else pl.Series(name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
                for name, values in columns.items()
            ),
        )


def _flat(**columns: Floats | Measure) -> dict[str, Floats]:
    flat: dict[str, Floats] = {}
    for name, column in columns.items():
        flat |= dict(zip((name, f"{name}_mcse"), column, strict=True)) if isinstance(column, tuple) else {name: column}
    return flat
