"""Trying a user's model before the run, to learn the names of its data."""

import copy
import dataclasses
import warnings
from collections.abc import Iterable, Mapping

from rhosim.engine.steps.definitions import DEFAULT_ESTIMAND, Model
from rhosim.engine.steps.graph import Cell
from rhosim.engine.steps.outcomes import users_traceback
from rhosim.engine.steps.streams import Draws


def probed(model: Model, cells: Iterable[Cell]) -> Model:
    """The model with what it gives, from the first of `cells` in which it works. Raises ValueError otherwise."""
    (step,), failure = model.steps, ""
    for attempt, cell in enumerate(cells):
        draws = Draws("probe", attempt, model.block_size)
        supplied = {"rng": draws.generator("probe"), "draws": draws, "size": model.block_size} | copy.deepcopy(cell)
        try:
            with warnings.catch_warnings(action="ignore"):
                data = step.function(**{name: supplied[name] for name in step.arguments})
        except (Exception, SystemExit) as error:
            failure = failure or users_traceback(error)
            continue
        if not (hasattr(data, "keys") and all(isinstance(name, str) for name in data.keys())):  # noqa: SIM118
            raise ValueError(f"'{model.name}' must return its data by name, as in {{'x': x, 'y': y}}")
        truth = model.truth
        if not truth and "truth" in data:
            names = list(data["truth"]) if isinstance(data["truth"], Mapping) else []
            truth = {str(names[0]) if len(names) == 1 else DEFAULT_ESTIMAND: "truth"}
        gives = tuple(data.keys())
        rows = tuple(name for name in gives if name != "truth")
        return dataclasses.replace(model, truth=truth, rows=rows, steps=[dataclasses.replace(step, gives=gives)])
    raise ValueError(f"'{model.name}' failed each time it was tried:\n{failure}")
