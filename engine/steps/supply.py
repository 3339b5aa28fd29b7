"""What supplies each argument of a step: an option, the data, a parameter, a reduction, a setting or its default."""

import enum
from collections.abc import Collection, Mapping, Sequence

from rhosim.engine.steps.definitions import SETTINGS, Step


class Origin(enum.Enum):
    OPTION = enum.auto()
    DATA = enum.auto()
    PARAMETER = enum.auto()
    REDUCTION = enum.auto()
    SETTING = enum.auto()
    DEFAULT = enum.auto()
    LACKING = enum.auto()


class Unsupplied(ValueError):
    """No estimator of a name can run on these data, or more than one can."""

    def __init__(self, message: str, lacking: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.lacking = lacking


class Supply:
    """`data` and `reductions` map each quantity to the step that gives it."""

    def __init__(self, data: Mapping[str, Step], parameters: Collection[str], reductions: Mapping[str, Step]) -> None:
        self.data, self.parameters, self.reductions = data, parameters, reductions
        self._origins: dict[tuple[Step, tuple[str, ...]], dict[str, Origin]] = {}

    def origins(self, step: Step, options: Collection[str] = ()) -> dict[str, Origin]:
        key = step, tuple(options)
        if key not in self._origins:
            has_size = "size" in options or "size" in self.parameters or "size" in self.data
            wanted = [name for name in step.arguments if name not in step.supplied or (name == "size" and has_size)]
            self._origins[key] = {name: self._origin(step, name, options) for name in wanted}
        return self._origins[key]

    def lacking(self, step: Step, options: Collection[str] = ()) -> list[str]:
        """For one of our steps these are rows, not the statistics that it would reduce them to."""
        names: list[str] = []
        for name, origin in self.origins(step, options).items():
            if origin is Origin.LACKING:
                is_statistic = name in self.reductions and not step.is_users
                names += self.lacking(self.reductions[name]) if is_statistic else [name]
        return list(dict.fromkeys(names))

    def choose(self, candidates: Sequence[Step], options: Collection[str] = ()) -> Step:
        """Of the estimators that share a name, the one whose data are here."""
        able = [step for step in candidates if not self.lacking(step, options)]
        if len(able) > 1:
            full_names = " or ".join(step.function.__name__ for step in able)
            raise Unsupplied(f"'{able[0].name}' could mean {full_names} with these data; name one of those")
        if not able:
            nearest = min(candidates, key=lambda step: len(self.lacking(step, options)))
            lacking = self.lacking(nearest, options)
            raise Unsupplied(f"needs {' and '.join(map(repr, lacking))}, which the model did not return", lacking)
        return able[0]

    def steps_behind(self, step: Step, options: Collection[str] = ()) -> list[Step]:
        """The step, and all that it takes to feed it."""
        steps = [step]
        for name, origin in self.origins(step, options).items():
            if origin in (Origin.DATA, Origin.REDUCTION):
                steps += self.steps_behind(self.giver(name))
        return list(dict.fromkeys(steps))

    def giver(self, quantity: str) -> Step:
        return self.data.get(quantity) or self.reductions[quantity]

    def _origin(self, step: Step, name: str, options: Collection[str]) -> Origin:
        is_of_the_model = step in self.data.values() or (step.is_users and not step.is_estimator)
        if name in options:
            return Origin.OPTION
        if name in self.parameters and (is_of_the_model or name not in self.data):
            return Origin.PARAMETER
        if name in self.data:
            return Origin.DATA
        if name in self.reductions and not self.lacking(self.reductions[name]):
            return Origin.REDUCTION
        if name in SETTINGS:
            return Origin.SETTING
        argument = step.arguments[name]
        return Origin.LACKING if argument.default is argument.empty else Origin.DEFAULT
