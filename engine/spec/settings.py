"""The top-level keys of a spec."""

import dataclasses
from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt
from pydantic import AllowInfNan

from rhosim.engine.errors import nearest
from rhosim.engine.measures.table import TARGETS
from rhosim.engine.spec.rows import WHOLE_DESIGN
from rhosim.engine.spec.values import BAD, Checker
from rhosim.engine.steps.definitions import Parameters

MOST_REPLICATES = 10**12
USUAL_FEWEST = 10_000
Count = Annotated[int, Ge(1), Le(MOST_REPLICATES)]
Finite = Annotated[float, AllowInfNan(False)]


@dataclass
class Settings:
    description: str = ""
    model: str = ""
    seed: Annotated[int, Ge(0)] = 0
    replicates: Count = 1000
    design: Parameters = field(default_factory=dict)
    exclude: list[Parameters] = field(default_factory=list)
    common_draws: list[str] = field(default_factory=list)
    estimators: object = None
    measures: object = None
    solve: Parameters = field(default_factory=dict)
    baseline: str = ""
    level: Annotated[float, Gt(0), Lt(1)] = 0.95
    null_value: Finite = 0.0
    keep_replicates: bool | None = None
    time_limit: Annotated[Finite, Gt(0)] | None = None
    plugins: list[str] = field(default_factory=list)
    figures: list[object] | None = None
    until: dict[str, float] = field(default_factory=dict, init=False)
    fewest: int = field(default=USUAL_FEWEST, init=False)  # `min`, in a run to a precision

    def need_replicates(self) -> bool:
        """Turn keeping on, and return True, unless the spec has turned it off."""
        self.keep_replicates = self.keep_replicates is not False
        return self.keep_replicates


def read_settings(checker: Checker) -> Settings:
    """The settings, with a default in place of each that is wrong."""
    data, settings = checker.document.data, Settings()
    if not isinstance(data, dict):
        checker.refuse((), "a spec is a mapping of keys such as `model:`, `design:` and `estimators:`")
        return settings
    if isinstance(data.get("design"), list | str):
        data["design"] = {WHOLE_DESIGN: data["design"]}
    types = {key.name: key.type for key in dataclasses.fields(Settings) if key.init}
    for key, value in data.items():
        if key not in types:
            checker.refuse((key,), f"unknown key; {nearest(key, types)}")
        elif key == "replicates" and isinstance(value, dict):
            _read_precision(checker, value, settings)
        elif value is not None or key in ("replicates", "seed", "level"):
            if key in ("common_draws", "plugins", "figures") and isinstance(value, str):
                value = [value]
            if key == "description" and isinstance(value, int | float):
                value = str(value)
            if (value := checker.check(value, types[key], (key,))) is not BAD:
                setattr(settings, key, value)
    return settings


def _read_precision(checker: Checker, given: Parameters, settings: Settings) -> None:
    for key in given.keys() - {"until", "min", "max"}:
        checker.refuse(("replicates", key), f"unknown key; {nearest(key, ['until', 'min', 'max'])}")
    if not (isinstance(given.get("until"), dict) and given["until"] and "max" in given):
        checker.refuse(("replicates",), "must be a number, or like {until: {rmse_mcse: 1e-4}, max: 1e8}")
        return
    if (most := checker.check(given["max"], Count, ("replicates", "max"))) is not BAD:
        settings.replicates = most
    if "min" in given and (fewest := checker.check(given["min"], Count, ("replicates", "min"))) is not BAD:
        settings.fewest = fewest
        if most is not BAD and fewest > most:
            checker.refuse(("replicates", "min"), f"it is above `max`, which is {most:,}")
    for column, target in given["until"].items():
        place = ("replicates", "until", column)
        if column not in TARGETS:
            checker.refuse(place, f"not a Monte Carlo error that a run can aim for; {nearest(column, TARGETS)}")
        settings.until[column] = checker.check(target, Annotated[Finite, Gt(0)], place)
