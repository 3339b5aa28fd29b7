"""One cell's kept replicates, as measures see them."""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from rhosim.engine.errors import RunError
from rhosim.engine.interruptions import stop_if_interrupted
from rhosim.engine.measures.asked.definitions import AskedMeasure, Over, with_resampled_error
from rhosim.engine.measures.kept import KEPT_NUMBERS, kept
from rhosim.engine.measures.tally import decisions
from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.definitions import Parameters
from rhosim.engine.steps.outcomes import Outcome, outcome_of
from rhosim.engine.steps.outputs import Output, users_traceback
from rhosim.estimators.jit import Flags, Floats


class CellView:
    """`outcomes` and `estimands` are by series. `settings` has the cell's parameters, the level and the null value."""

    def __init__(
        self,
        outcomes: Mapping[int, tuple[Outcome, Truths]],
        estimands: Mapping[int, Sequence[str]],
        settings: Parameters,
    ) -> None:
        self._outcomes, self._estimands, self._settings = outcomes, estimands, settings
        self.counted = functools.cache(self._counted)

    def _counted(self, series: int, estimand: str | None, over: Over) -> Flags:
        """The replicates that a measure is over. With no estimand, those in which the estimator gave any."""
        outcome, _ = self._outcomes[series]
        names = [name for name in outcome.returned if estimand in (name, None)]
        counted = np.zeros(len(outcome.replicates), bool)
        for name in names:
            counted |= outcome.vetted(name).success
        if over == "common":
            for other in (other for other in self._outcomes if estimand is None or estimand in self._estimands[other]):
                counted &= self.counted(other, estimand, "own")
        elif over == "unflagged":
            remarks = (numbers for name in names for numbers in outcome.vetted(name).remarks.values())
            for numbers in (*outcome.warnings.values(), *remarks, *(outcome.vetted(name).boundary for name in names)):
                counted[numbers] = False
        return counted

    def narrowed(self, series: int, over: Over) -> tuple[Outcome, Truths]:
        """As if the estimator had given nothing in the other replicates."""
        outcome, truths = self._outcomes[series]
        pieces = (
            one.take(np.flatnonzero(self.counted(series, one.estimand, over)[one.replicates]))
            for one in outcome.output.estimates
        )
        output = Output(estimates=[one for one in pieces if len(one.replicates)])
        return outcome_of(output, outcome.replicates, outcome.block_size), truths

    def value(self, measure: AskedMeasure, series: int, estimand: str) -> tuple[float, float, int]:
        """With its Monte Carlo error, and the replicates that it is over."""
        assert callable(measure.use)
        is_across = measure.is_ours and "selected" in measure.arguments
        counted = self.counted(series, None if is_across else estimand, measure.over)
        if not (count := int(counted.sum())):
            return np.nan, np.nan, 0
        fixed = {name: value for name, value in (self._settings | measure.options).items() if name in measure.arguments}
        if is_across:
            if not self._can_test_at(series, alpha := measure.options.get("alpha")):
                return np.nan, np.nan, 0
            known = self._selections(series, alpha)
            fixed |= {"own": list(self._estimands[series]).index(estimand)} if "own" in measure.arguments else {}
        else:
            known = self._columns(series, estimand)
        arrays = {name: values[counted] for name, values in known.items() if name in measure.arguments}
        if measure.is_ours:
            value, mcse = measure.use(**fixed | arrays)
            if not is_across:
                count = int(np.isfinite(list(arrays.values())).all(axis=0).sum())
            return value, mcse, count
        if any(np.isnan(values).all() for values in arrays.values()):
            return np.nan, np.nan, 0
        try:
            return *with_resampled_error(functools.partial(measure.use, **fixed), arrays, count), count
        except Exception as error:
            stop_if_interrupted()
            advice = "It must return a number. All fits are kept, so a run with it mended computes none again"
            raise RunError(f"the measure '{measure.label}' failed. {advice}:\n{users_traceback(error)}") from None

    def _columns(self, series: int, estimand: str) -> dict[str, Floats]:
        replicates, columns, _, _ = kept(*self._outcomes[series], estimand)
        absent = np.full(len(replicates), np.nan)
        return {name: absent if column is None else column for name, column in zip(KEPT_NUMBERS, columns, strict=True)}

    def _can_test_at(self, series: int, alpha: float | None) -> bool:
        """An interval is a test at the study's level, and at no other."""
        if alpha is None or math.isclose(alpha, 1 - self._settings["level"]):
            return True
        outcome, _ = self._outcomes[series]
        return not any(
            one.fields.p_value is None and (one.fields.ci_low is not None or one.fields.ci_high is not None)
            for one in outcome.output.estimates
        )

    def _selections(self, series: int, alpha: float | None) -> dict[str, np.ndarray]:
        """An estimand is selected if its test rejects; or with no test, if it has an estimate other than the null."""
        (outcome, _), null = self._outcomes[series], self._settings["null_value"]
        selected, is_null = [], []
        for name in self._estimands[series]:
            columns = self._columns(series, name)
            chosen = np.isfinite(columns["estimate"]) & (columns["estimate"] != null)
            if name in outcome.returned and (
                decided := decisions(outcome.vetted(name), 1 - alpha if alpha else self._settings["level"], null)
            ):
                chosen = decided.hits & decided.among
            selected.append(chosen)
            is_null.append(np.where(np.isnan(columns["truth"]), np.nan, columns["truth"] == null))
        return {"selected": np.column_stack(selected), "is_null": np.column_stack(is_null)}
