"""What columns and estimators are called in figures."""

from typing import Any

_NAMES = {
    "rho": "ρ",
    "n": "$n$",
    "ryy": "$r_{yy}$",
    "n_xy": "$N_{xy}$",
    "n_x": "$N_x$",
    "rho_sd": "SD of ρ",
    "cnr": "CNR",
    "icc": "ICC",
    "selection_ratio": "selection ratio",
    "prior_studies": "earlier studies",
    "mean": "Mean estimate",
    "bias": "Bias",
    "relative_bias": "Relative bias",
    "sd": "Empirical SD",
    "mse": "MSE",
    "rmse": "RMSE",
    "model_se": "Model SE",
    "model_se_error": "Relative error of the model SE",
    "coverage": "Coverage",
    "coverage_all": "Coverage (no interval is a miss)",
    "coverage_unbiased": "Bias-eliminated coverage",
    "width": "Interval width",
    "rejection": "Rejection rate",
    "mean_diff": "Mean less the baseline's",
    "mse_diff": "MSE less the baseline's",
    "rmse_diff": "RMSE less the baseline's",
    "relative_precision": "Gain in precision over the baseline",
}
_LONGEST = 40


def plain(text: str) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return " ".join(text.split()).replace("$", r"\$")


def name_of(column: str) -> str:
    return _NAMES.get(column) or plain(column)


def level_of(value: Any) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        return (f"{value:,}" if isinstance(value, int) else f"{value:.10g}").replace("-", "−")
    text = str(value)
    return plain(text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…")


def setting_of(columns: list[str], values: tuple[Any, ...]) -> str:
    """As in "ρ = 0.5, n = 25". A label speaks for itself."""
    return ", ".join(
        level_of(value) if isinstance(value, str) else f"{name_of(column)} = {level_of(value)}"
        for column, value in zip(columns, values, strict=True)
    )
