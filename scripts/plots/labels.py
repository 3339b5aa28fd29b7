"""What columns and estimators are called in figures."""

from rhosim.engine.measures.table import MEASURES, RESULT_COLUMNS
from rhosim.scripts.plots.adjustments import asked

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
} | {name: measure.label for name, measure in MEASURES.items()}
_LONGEST = 40


def plain(text: str) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return " ".join(text.split()).replace("$", r"\$")


def name_of(column: str) -> str:
    parameter = column.removeprefix("design_") if column.removeprefix("design_") in RESULT_COLUMNS else column
    if parameter in (labels := asked.get().labels) or parameter != column:
        return plain(labels.get(parameter, parameter))
    return _NAMES.get(column) or plain(column)


def level_of(value: object) -> str:
    value = asked.get().labels.get(str(value), value)
    if isinstance(value, float | int) and not isinstance(value, bool):
        return (f"{value:,}" if isinstance(value, int) else f"{value:.10g}").replace("-", "−")
    text = str(value)
    return plain(text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…")


def setting_of(columns: list[str], values: tuple[object, ...]) -> str:
    """As in "ρ = 0.5, n = 25". A label speaks for itself."""
    return ", ".join(
        level_of(value) if isinstance(value, str) else f"{name_of(column)} = {level_of(value)}"
        for column, value in zip(columns, values, strict=True)
    )
