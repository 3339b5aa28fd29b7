"""`rhosim.solve`. The command line calls the same function."""

import contextlib
import math
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.run.solving import solve as solving
from rhosim.engine.run.solving.search import Question
from rhosim.engine.run.workers.pools import local_pool, worker_count
from rhosim.engine.spec.opening import Spec
from rhosim.progress import progress_display
from rhosim.studies import AnyPath, AnySpec, open_spec, resolved

FOLDER = "solve"  # within the results folder
_USUAL: dict[str, Any] = {"vary": None, "between": None, "target": None, "precision": 0.01, "max": 200_000}
_FIRST_REPLICATES = 125


def solve(
    spec: AnySpec,
    out: AnyPath | None = None,
    *,
    vary: str | None = None,
    between: Sequence[float] | None = None,
    target: Mapping[str, float] | None = None,
    precision: float | None = None,
    max: float | None = None,
    set: Mapping[str, object] | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> pl.DataFrame:
    """For each cell and estimator, the value of `vary` at which a measure meets its target, as in {"rejection": 0.8}.

    The 95% interval from `low` to `high` reaches `precision` times the solution to each side, unless that would take
    over `max` replicates at one value. What is not given comes from the spec's `solve`.
    """
    given = {"vary": vary, "between": between, "target": target, "precision": precision, "max": max}
    return solved(open_spec(spec, None, set), given, out, jobs, progress).table


def solved(
    spec: Spec, given: Mapping[str, Any], out: AnyPath | None, jobs: int | None, progress: bool
) -> solving.Solved:
    vary, ends, (measure, target), precision, most = _asked(spec, given)
    spec.set(f"design.{vary}", list(ends), "--between")
    spec.set("replicates", _FIRST_REPLICATES, "solve")
    study = resolved(spec)
    takers = (step.arguments[vary] for step in study.program.steps if vary in step.arguments)
    annotation = (study.program.model.arguments.get(vary) or next(takers)).annotation
    levels = [level[vary] for factor in study.design.factors if factor.name == vary for level in factor.levels]
    is_whole = all(type(level) is int for level in levels) and (min(levels) > 0 or "int" in str(annotation))
    question = Question(*ends, is_whole, target, precision, min(_FIRST_REPLICATES, most), most)
    folder = (Path("results", study.name) if out is None else Path(out).expanduser()) / FOLDER
    with contextlib.ExitStack() as stack:
        update, say = stack.enter_context(progress_display(study.name, progress))
        pool = stack.enter_context(local_pool(study, worker_count(jobs), say))
        return solving.solve(study, vary, measure, question, pool, folder, update)


def _asked(spec: Spec, given: Mapping[str, Any]) -> tuple[str, tuple[float, float], tuple[str, float], float, int]:
    data = spec.document.data
    written = (data.get("solve") if isinstance(data, dict) else None) or {}
    if not isinstance(written, dict):
        raise InputError("`solve` is a mapping, as in {vary: n, between: [10, 1000], target: {rejection: 0.8}}")
    if unknown := [key for key in written if key not in _USUAL]:
        raise InputError(f"solve.{unknown[0]}: unknown key; {nearest(unknown[0], _USUAL)}")
    vary, between, target, precision, most = (
        _USUAL | written | {key: one for key, one in given.items() if one is not None}
    ).values()

    def is_number(value: object) -> bool:
        return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)

    if not isinstance(vary, str) or "." in vary:
        raise InputError("say which parameter to solve for, as in --vary n")
    if not (
        isinstance(between, list | tuple)
        and len(between) == 2
        and all(map(is_number, between))
        and between[0] < between[1]
    ):
        raise InputError("give two numbers to search between, the lower first, as in --between 10,1000")
    if not (isinstance(target, Mapping) and len(target) == 1 and all(map(is_number, target.values()))):
        raise InputError("give one measure and its target, as in --target rejection=0.8")
    if not (is_number(precision) and 0 < precision < 1 and is_number(most) and 2 <= most <= 10**7):
        raise InputError("--precision is above 0 and below 1, and --max from 2 to 10,000,000")
    return vary, (between[0], between[1]), next(iter(target.items())), precision, int(most)
