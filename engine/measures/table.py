"""The columns of the summary and the contrasts. A measure is one entry here; all else takes it from this table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rhosim.engine.measures import formulas
from rhosim.engine.measures.formulas import Moments, WithError, behind_a_mean, behind_a_variance
from rhosim.engine.measures.totals import Totals
from rhosim.engine.measures.tracks import Kind
from rhosim.estimators.jit import Floats


@dataclass(frozen=True)
class Fact:
    """A number that has no Monte Carlo error."""

    name: str
    formula: Callable[[Totals], Floats]
    is_count: bool = True


@dataclass(frozen=True)
class Measure:
    """It has a `formula` of the accumulators, or else takes a second look at kept replicates.

    `out_of` is its denominator. `rests_on` gives the number of replicates that carry its MCSE; a share has none.
    `ideal` gives its reference line from the level. The usual measures are shown unless others are asked for.
    """

    name: str
    label: str
    out_of: Fact
    formula: Callable[[Totals], WithError] | None = None
    rests_on: Callable[[Totals], Floats] | None = None
    ideal: Callable[[float], float] | None = None
    is_usual: bool = False

    @property
    def mcse_name(self) -> str:
        return f"{self.name}_mcse"

    @property
    def is_in_units(self) -> bool:
        """Those of the estimates, so that it is no percentage."""
        return self.name.removesuffix("_diff") in ("mean", "bias", "sd", "mse", "rmse", "model_se", "width")


def _truth(totals: Totals) -> Floats:
    return np.where((errors := totals.errors).count > 0, errors.y, totals.moments(Kind.TRUTH).x)


def _nonzero_truths(totals: Totals) -> Floats:
    constant = np.where(totals.errors.y == 0, 0.0, totals.errors.count)
    return np.where(totals.has_constant_truth, constant, totals.count(Kind.RELATIVE))


def _relative_bias(totals: Totals) -> WithError:
    bias, bias_mcse = formulas.mean(totals.errors)
    varying, varying_mcse = formulas.mean(totals.moments(Kind.RELATIVE))
    constant, truth = totals.has_constant_truth, totals.errors.y
    return np.where(constant, bias / truth, varying), np.where(constant, bias_mcse / abs(truth), varying_mcse)


def _share(totals: Totals, kind: Kind) -> WithError:
    track = totals.moments(kind)
    return formulas.proportion(track.x * track.count, track.count)


def _could_be_covered(totals: Totals) -> Floats:
    """All replicates but the successes whose truth is unknown, for an estimator that gives intervals."""
    judged = totals.count(Kind.COVERAGE)
    unknown = np.where(totals.errors.count > 0, totals.values.count - totals.errors.count, 0.0)
    return np.where(totals.in_any_cell(judged > 0), totals.replicates - unknown, 0.0)


def _coverage_all(totals: Totals) -> WithError:
    covered = totals.moments(Kind.COVERAGE)
    return formulas.proportion(np.nan_to_num(covered.x) * covered.count, _could_be_covered(totals))


def _width(totals: Totals) -> WithError:
    widths = totals.moments(Kind.WIDTH)
    are_bounded = widths.count == totals.count(Kind.INTERVAL)
    mean, mcse = formulas.mean(widths)
    return np.where(are_bounded, mean, np.nan), np.where(are_bounded, mcse, np.nan)


def _of_paired_errors(formula: Callable[[Moments], WithError]) -> Callable[[Totals], WithError]:
    return lambda totals: formula(totals.moments(Kind.CONTRAST))


def _spread(totals: Totals) -> Floats:
    return np.fmin(behind_a_variance(totals.values), behind_a_mean(totals.errors))


def _spread_of_pairs(totals: Totals) -> Floats:
    return np.fmin(behind_a_variance(totals.values), behind_a_mean(totals.pairs))


def _spread_of_ses(totals: Totals) -> Floats:
    return behind_a_mean(totals.fits, (0, 1))


def _contrast(
    name: str,
    label: str,
    out_of: Fact,
    formula: Callable[[Totals], WithError],
    rests_on: Callable[[Totals], Floats] = _spread_of_pairs,
) -> Measure:
    return Measure(name, label, out_of, formula, rests_on, ideal=_zero, is_usual=True)


def _paired_share(name: str, label: str, count: str, kind: Kind) -> tuple[Fact, Measure]:
    def formula(totals: Totals) -> WithError:
        return formulas.mean(totals.moments(kind))

    pairs = Fact(count, lambda totals: totals.count(kind))
    return pairs, _contrast(name, label, pairs, formula, lambda totals: behind_a_mean(totals.moments(kind)))


def _zero(level: float) -> float:
    return 0.0


def _level(level: float) -> float:
    return level


# Denominators. Those that are not in a table below are not columns.
_ESTIMATES = Fact("estimates", lambda totals: totals.count(Kind.ESTIMATE, Kind.VALUE))
_COVERABLE = Fact("coverable", _could_be_covered)
_PAIRS_WITH_TRUTH = Fact("replicates", lambda totals: totals.count(Kind.CONTRAST))
_WITH_TRUTH = Fact("with_truth", lambda totals: totals.count(Kind.ESTIMATE, Kind.ERROR))
_NONZERO_TRUTH = Fact("with_nonzero_truth", _nonzero_truths)
_WITH_SE = Fact("with_se", lambda totals: totals.fits.count)
_INTERVALS = Fact("intervals", lambda totals: totals.count(Kind.INTERVAL))
_JUDGED = Fact("intervals_with_truth", lambda totals: totals.count(Kind.COVERAGE))
_TESTED = Fact("tested", lambda totals: totals.count(Kind.TEST))
_PAIRS = Fact("replicates", lambda totals: totals.pairs.count)

SUMMARY: tuple[Fact | Measure, ...] = (
    Fact("truth", _truth, is_count=False),
    Fact("replicates", lambda totals: totals.replicates),
    Fact("failed", lambda totals: totals.replicates - totals.successes),
    Fact("boundary", lambda totals: totals.count(Kind.BOUNDARY)),
    Measure(
        "mean",
        "Mean estimate",
        _ESTIMATES,
        formula=lambda totals: formulas.mean(totals.values),
        rests_on=lambda totals: behind_a_mean(totals.values),
        is_usual=True,
    ),
    Measure(
        "bias",
        "Bias",
        _WITH_TRUTH,
        formula=lambda totals: formulas.mean(totals.errors),
        rests_on=lambda totals: behind_a_mean(totals.errors),
        ideal=_zero,
        is_usual=True,
    ),
    Measure(
        "relative_bias",
        "Relative bias",
        _NONZERO_TRUTH,
        formula=_relative_bias,
        rests_on=lambda totals: behind_a_mean(totals.moments(Kind.ESTIMATE, Kind.RELATIVE)),
        ideal=_zero,
    ),
    Measure(
        "sd",
        "Empirical SD",
        _ESTIMATES,
        formula=lambda totals: formulas.sd(totals.values),
        rests_on=lambda totals: behind_a_variance(totals.values),
        is_usual=True,
    ),
    Measure("mse", "MSE", _WITH_TRUTH, lambda totals: formulas.mse(totals.errors), _spread),
    Measure("rmse", "RMSE", _WITH_TRUTH, lambda totals: formulas.rmse(totals.errors), _spread, is_usual=True),
    Fact("min", lambda totals: totals.values.lowest, is_count=False),
    Fact("max", lambda totals: totals.values.highest, is_count=False),
    _WITH_SE,
    Measure("model_se", "Model SE", _WITH_SE, lambda totals: formulas.model_se(totals.fits), _spread_of_ses),
    Measure(
        "model_se_error",
        "Relative error of the model SE",
        _WITH_SE,
        formula=lambda totals: formulas.model_se_error(totals.fits),
        rests_on=lambda totals: np.fmin(_spread(totals), _spread_of_ses(totals)),
        ideal=_zero,
    ),
    _INTERVALS,
    Measure("coverage", "Coverage", _JUDGED, lambda totals: _share(totals, Kind.COVERAGE), ideal=_level, is_usual=True),
    Measure("coverage_all", "Coverage (no interval is a miss)", _COVERABLE, _coverage_all, ideal=_level),
    Measure(
        "coverage_unbiased",
        "Bias-eliminated coverage",
        _INTERVALS,
        ideal=_level,
    ),
    Measure(
        "width",
        "Interval width",
        _INTERVALS,
        formula=_width,
        rests_on=lambda totals: behind_a_mean(totals.moments(Kind.WIDTH)),
        is_usual=True,
    ),
    _TESTED,
    Measure(
        "rejection",
        "Rejection rate",
        _TESTED,
        formula=lambda totals: _share(totals, Kind.TEST),
        ideal=lambda level: 1 - level,
        is_usual=True,
    ),
    _WITH_TRUTH,
    _NONZERO_TRUTH,
    _JUDGED,
)

CONTRASTS: tuple[Fact | Measure, ...] = (
    _PAIRS,
    _contrast(
        "mean_diff",
        "Mean less the baseline's",
        _PAIRS,
        lambda totals: formulas.mean(totals.pairs),
        rests_on=lambda totals: behind_a_mean(totals.pairs),
    ),
    _contrast("mse_diff", "MSE less the baseline's", _PAIRS_WITH_TRUTH, _of_paired_errors(formulas.mse_diff)),
    _contrast("rmse_diff", "RMSE less the baseline's", _PAIRS_WITH_TRUTH, _of_paired_errors(formulas.rmse_diff)),
    _contrast(
        "relative_precision",
        "Gain in precision over the baseline",
        _PAIRS,
        lambda totals: formulas.relative_precision(totals.pairs),
    ),
    *_paired_share("rejection_diff", "Rejection rate less the baseline's", "tested", Kind.PAIRED_TEST),
    *_paired_share("coverage_diff", "Coverage less the baseline's", "intervals_with_truth", Kind.PAIRED_COVERAGE),
)

MEASURES = {entry.name: entry for entry in (*SUMMARY, *CONTRASTS) if isinstance(entry, Measure)}
CONTRAST_MEASURES = tuple(entry.name for entry in CONTRASTS if isinstance(entry, Measure))
PLOTTABLE = tuple(dict.fromkeys(entry.name for entry in (*SUMMARY, *CONTRASTS) if entry.name != "truth"))
TARGETS = {measure.mcse_name: measure for measure in MEASURES.values() if measure.formula}  # of a run to a precision
RESULT_COLUMNS = frozenset(
    {*PLOTTABLE, *(measure.mcse_name for measure in MEASURES.values()), "reason"}
    | {"replicate", "estimator", "estimand", "truth", "estimate", "se", "ci_low", "ci_high", "p_value", "status"}
)
