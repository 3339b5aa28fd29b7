"""Trying a user's model before the run, to learn the names of its data."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from rhosim.engine.spec.binding import Places, mismatches
from rhosim.engine.spec.document import Place
from rhosim.engine.steps.cell import CellSteps, Key
from rhosim.engine.steps.definitions import Parameters
from rhosim.engine.steps.forms.gathering import ShapeError
from rhosim.engine.steps.graph import Node
from rhosim.engine.steps.outcomes import Outcome
from rhosim.engine.steps.outputs import users_traceback
from rhosim.engine.steps.program import Program
from rhosim.engine.steps.supply import Supply
from rhosim.engine.steps.window import Window, window_from

MOST_TRIES = 200
_TRIES_OF_A_CELL = 5  # before a name that it has not returned is taken to be missing
BAD_TRUTH = "its truth must be a number, or a mapping from estimands to numbers"
Problem = tuple[Place, str]


class TrialCell(NamedTuple):
    group: str
    parameters: Parameters


class Tried(NamedTuple):
    """`working` has the position of the first cell that gave each set of names."""

    problems: list[Problem]
    working: list[int]


def try_model(program: Program, places: Places, cells: Sequence[TrialCell]) -> Tried:
    """Stops as soon as each estimator has found its data, which is mostly at the first call."""
    name = program.model.name
    working: dict[Supply, int] = {}
    problems: list[Problem] = []
    first_error = None
    model_alone = dataclasses.replace(program, estimators=(), baseline=None)
    for attempt, cell in enumerate(itertools.islice(itertools.cycle(cells), MOST_TRIES)):
        steps = CellSteps(model_alone, program.graph(cell.group), cell.parameters, ())
        assert steps.model
        block = window_from(cell.group, attempt // len(cells), program.block_size, program.block_size)
        window = block.narrowed(block.replicates[0], block.replicates[0] + 1)
        drawn = window.output(steps.model)
        first_error = first_error or drawn.first_error
        if isinstance(drawn.first_error, ShapeError):
            return Tried([(("model",), f"'{name}': {drawn.first_error}")], [])
        if drawn.data and (supply := program.supply(drawn.data[0].columns)) not in working:
            if problem := _problem_with_shapes(program, steps.model, cell) or _problem_with_truth(steps, window):
                return Tried([(("model",), problem)], [])
            working[supply] = attempt % len(cells)
            problems = list(mismatches(program, places, list(working)))
        if working and (not problems or attempt + 1 >= _TRIES_OF_A_CELL * len(cells)):
            break
    if not working:
        problems = [(("model",), f"'{name}' failed each time it was tried:\n{users_traceback(first_error)}")]
    return Tried(problems, list(working.values()))


def _problem_with_shapes(program: Program, model: Node, cell: TrialCell) -> str:
    """An array may be as long as a block by chance, so a block model is tried with another `size`."""
    if "size" not in model.step.supplied:
        return ""
    size = 2 * program.block_size
    error = window_from(cell.group, 0, size, size).output(model).first_error
    return f"'{program.model.name}': {error}" if isinstance(error, ShapeError) else ""


def _problem_with_truth(steps: CellSteps, window: Window) -> str:
    outcomes: dict[Key, Outcome] = {}
    steps.run(window, range(window.replicates[0], window.replicates[0] + 1), outcomes)
    is_wrong = any(isinstance(outcomes[key].first_error, TypeError | ValueError) for key in steps.truth)
    return BAD_TRUTH if is_wrong else ""
