"""What supplies each argument of a step: an option, the data, a parameter, a reduction, a setting or its default."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from rhosim.engine.steps.definitions import SETTINGS, Parameters, Step
from rhosim.engine.steps.forms.per_cell import PerCell


class Wiring(NamedTuple):
    """A step's arguments by what supplies them, less its options. `givers` give data, or reduce data."""

    parameters: list[str]
    givers: dict[str, Step]
    settings: list[str]
    defaults: Parameters
    lacking: list[str]


class Unsupplied(ValueError):
    """No estimator of a name can run on these data, or more than one can."""

    def __init__(self, message: str, lacking: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.lacking = lacking


def reductions_for(steps: Iterable[Step], known: Mapping[str, Step]) -> dict[str, Step]:
    """Those that could feed these steps."""
    found = {name: known[name] for step in steps for name in step.arguments if name in known}
    return (
        found | reductions_for(found.values(), {name: known[name] for name in known.keys() - found.keys()})
        if found
        else {}
    )


class Supply:
    """`data` and `reductions` map each quantity to the step that gives it."""

    def __init__(self, data: Mapping[str, Step], parameters: Collection[str], reductions: Mapping[str, Step]) -> None:
        self.data, self.parameters, self.reductions = data, parameters, reductions
        self._wirings: dict[tuple[object, ...], Wiring] = {}

    def wiring(self, step: Step, options: Collection[str] = ()) -> Wiring:
        if (wiring := self._wirings.get(key := (step, *options))) is None:
            wiring = self._wirings[key] = self._wired(step, options)
        return wiring

    def lacking(self, step: Step, options: Collection[str] = ()) -> list[str]:
        """For one of our steps these are rows, not the statistics that it would reduce them to."""
        names: list[str] = []
        for name in self.wiring(step, options).lacking:
            is_statistic = name in self.reductions and (self.reductions[name].is_users or not step.is_users)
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
        givers = self.wiring(step, options).givers.values()
        return list(dict.fromkeys([step, *(behind for giver in givers for behind in self.steps_behind(giver))]))

    def giver(self, quantity: str) -> Step:
        return self.data.get(quantity) or self.reductions[quantity]

    def _is_reduced_for(self, step: Step, name: str) -> bool:
        """A user's step never sets an option of one of ours."""
        giver, argument = self.reductions.get(name), step.arguments[name]
        if giver is None or (giver.is_users and not step.is_users and argument.default is not argument.empty):
            return False
        return giver is not step and not self.lacking(giver)

    def _wired(self, step: Step, options: Collection[str]) -> Wiring:
        wiring = Wiring([], {}, [], {}, [])
        is_of_the_model = step in self.data.values() or step.is_users_model
        data = () if isinstance(step.form, PerCell) else self.data
        for name, argument in step.arguments.items():
            is_overridden = name == "size" and (name in self.parameters or name in self.data)
            if name in options or (name in step.supplied and not is_overridden):
                continue
            if name in self.parameters and (is_of_the_model or name not in data):
                wiring.parameters.append(name)
            elif name in data:
                wiring.givers[name] = self.data[name]
            elif self._is_reduced_for(step, name):
                wiring.givers[name] = self.reductions[name]
            elif name in SETTINGS:
                wiring.settings.append(name)
            elif argument.default is argument.empty:
                wiring.lacking.append(name)
            else:
                wiring.defaults[name] = argument.default
        return wiring
