"""Finding the functions marked `@rhosim.step` that a study's model and estimators ask for."""

import graphlib
from collections.abc import Collection, Iterable, Sequence

from rhosim.engine.spec.values import Checker
from rhosim.engine.steps.definitions import SETTINGS, Step
from rhosim.engine.steps.forms.per_cell import PerCell


def givers_for(
    checker: Checker, askers: Iterable[Step], steps: Sequence[Step], taken: Collection[str]
) -> dict[str, Step]:
    """The step that gives each name. `taken` are the names that the design sets."""
    givers: dict[str, Step] = {}
    needs: dict[Step, set[Step]] = {}
    waiting = list(askers)
    while waiting:
        if (asker := waiting.pop()) in needs:
            continue
        needs[asker] = set()
        is_before_the_data = asker.is_users_model or isinstance(asker.form, PerCell)
        able = [
            step for step in steps if step is not asker and (isinstance(step.form, PerCell) or not is_before_the_data)
        ]
        for name, argument in asker.arguments.items():
            is_required = argument.default is argument.empty
            if name in (*asker.supplied, *SETTINGS, *taken) or not (asker.is_users or is_required):
                continue
            found = [step for step in able if name in step.gives] or _unspelled(able, name, is_required)
            if len(found) > 1:
                names = " and ".join(f"'{step.name}'" for step in found)
                checker.refuse(
                    ("plugins",), f"the steps {names} could both give '{name}'; rename it, or mark them with gives="
                )
            elif found:
                givers[name] = found[0]
                needs[asker].add(found[0])
                waiting.append(found[0])
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        checker.refuse(
            ("plugins",), f"steps ask for each other in a circle: {' → '.join(step.name for step in error.args[1])}"
        )
        checker.document.refuse_if_wrong()
    return givers


def _unspelled(steps: Sequence[Step], name: str, is_required: bool) -> list[Step]:
    """Of those whose source does not say what they give, the ones that have the name among their constants."""

    def constants(value: object) -> Iterable[object]:
        inner = value if isinstance(value, tuple) else getattr(value, "co_consts", None)
        return [value] if inner is None else (one for member in inner for one in constants(member))

    return [
        step
        for step in steps
        if is_required
        and not step.gives
        and name not in step.arguments
        and name in constants(getattr(step.function, "__code__", None))
    ]
