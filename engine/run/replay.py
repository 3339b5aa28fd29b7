"""One replicate of one cell, drawn again: its data and its estimates."""

import pickle
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.interruptions import remembering_signals
from rhosim.engine.measures.kept import KEPT_NUMBERS, kept
from rhosim.engine.run.workers.pools import local_pool
from rhosim.engine.run.workers.shipping import Site
from rhosim.engine.run.workers.supervision import WorkersDied
from rhosim.engine.spec.design import column_name, level_text
from rhosim.engine.spec.document import parse
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.cell import CellSteps, Key
from rhosim.engine.steps.definitions import Parameters
from rhosim.engine.steps.forms.guards import sheltered
from rhosim.engine.steps.outcomes import Outcome
from rhosim.engine.steps.outputs import users_traceback
from rhosim.engine.steps.program import Program

_ANY_NAME = r"\w+"


@dataclass
class Replay:
    """`data` holds the model's rows by name; `notes` the warnings and tracebacks, by estimator."""

    data: dict[str, Any]
    estimates: pl.DataFrame
    notes: dict[str, str]

    def rows(self) -> pl.DataFrame:
        """The data as one table. A matrix gives a column each, and short columns end in nulls."""
        columns = dict(pair for name, value in self.data.items() for pair in _columns_of(name, value))
        longest = max(map(len, columns.values()), default=0)
        padded = (
            pl.Series(name, values).extend_constant(None, longest - len(values)) for name, values in columns.items()
        )
        return pl.DataFrame(list(padded))


def _columns_of(name: str, value: object) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, list | tuple) and all(np.ndim(item) == 1 for item in value):  # groups of any sizes
        yield from ((f"{name}_{number}", np.asarray(group)) for number, group in enumerate(value, 1))
        return
    array = np.atleast_1d(value if isinstance(value, np.ndarray) else np.array(value, dtype=object))
    for number, column in enumerate(array.reshape(len(array), int(np.prod(array.shape[1:]))).T, 1):
        is_plain = column.dtype != object or all(map(np.isscalar, column))
        values = np.array(column.tolist() if is_plain else list(map(str, column)))
        yield (name if array.ndim == 1 else f"{name}_{number}"), values


def parse_cell(text: str, study: Study) -> dict[str, object]:
    """Read `rho=0.5,n=25`. A label may hold commas and equals signs, so the design's own levels are tried first."""
    levels = {name: values for factor in study.design.factors for name, values in factor.columns().items()}
    next_pair = re.compile(rf",\s*(?=(?:{'|'.join([*map(re.escape, levels), _ANY_NAME])})\s*=)")
    cell: dict[str, object] = {}
    rest = text.strip()
    while rest:
        name, equals, rest = (part.strip() for part in rest.partition("="))
        if not equals:
            raise InputError(f"--cell {text}: write it as NAME=VALUE pairs, for example rho=0.5,n=25")
        known = [
            level for level in map(level_text, levels.get(column_name(name), ())) if f"{rest},".startswith(f"{level},")
        ]
        written = max(known, key=len) if known else next_pair.split(rest)[0]
        cell[name] = written if known else parse(written, "--cell").data
        rest = rest[len(written) + 1 :]
    return cell


def find_cell(study: Study, wanted: Mapping[str, object]) -> int:
    matches = np.ones(len(study.design), dtype=bool)
    try:
        for column, value in wanted.items():
            matches &= study.design.matching(column, [value])
    except LookupError as error:
        raise InputError(f"--cell: {error.args[0]}") from None
    if not matches.any():
        raise InputError("--cell: the design has no such cell")
    if matches.sum() > 1:
        example = study.design.name(int(matches.argmax()))
        raise InputError(f"--cell: {matches.sum():,} cells match; name one in full, such as {example}")
    return int(matches.argmax())


def replay(study: Study, cell: int, replicate: int, may_crash: bool = False) -> Replay:
    """In this process, where a debugger works; unless a step may crash, or has a time limit."""
    if not 0 <= replicate < study.settings.replicates:
        raise InputError(f"--replicate must be from 0 to {study.settings.replicates - 1}, not {replicate}")
    group, parameters = study.group(cell), study.design.set_parameters(cell)
    if not (study.program.has_users_steps and (may_crash or study.program.time_limit)):
        return _replayed(study.program, group, parameters, replicate)
    with remembering_signals(), local_pool(study, 1) as pool:
        try:
            (found,) = pool.run(_replayed_at, [(group, parameters, replicate)], time_limit=study.program.time_limit)
        except WorkersDied:
            raise RunError("the process that replayed it died, by a crash or for lack of memory") from None
    return found


def _replayed_at(site: Site, request: bytes) -> Replay:
    return _replayed(site.program, *pickle.loads(request))


def _replayed(program: Program, group: str, parameters: Parameters, replicate: int) -> Replay:
    parameters, labels = program.model.defaults | parameters, [entry.label for entry in program.estimators]
    graph, replicates = program.graph(group), range(replicate, replicate + 1)
    steps = CellSteps(program, graph, parameters, range(len(labels)))
    block = program.window(group, replicates)
    outcomes: dict[Key, Outcome] = {}
    notes: dict[str, str] = {}
    with remembering_signals(), sheltered():
        data = steps.users_data(block, replicates) or {}
        truths = steps.run(block, replicates, outcomes)
        for name in program.model.rows:
            drawn = block.cut_to(replicates).output(graph.quantity(name, program.supply(), parameters))
            if drawn.data:
                (data[name],) = drawn.data[0].columns[name].each(1)
            else:
                notes[program.model.name] = users_traceback(drawn.first_error)
    data.pop("truth", None)
    rows = []
    for label, key in zip(labels, steps.keys.values(), strict=True):
        outcome = outcomes[key]
        losses = [reason for name in outcome.returned for reason in outcome.vetted(name).losses]
        if note := "\n".join([*outcome.warnings, *losses, users_traceback(outcome.first_error)]).strip():
            notes[label] = note
        for estimand in outcome.returned:
            _, columns, statuses, status = kept(outcome, truths, estimand)
            rows.append([label, estimand, *(None if one is None else one[0] for one in columns), statuses[status[0]]])
        if not outcome.returned:
            estimand = program.model.default_estimand
            rows.append([label, estimand, *[None] * len(KEPT_NUMBERS), next(iter(outcome.errors))])
    schema = {"estimator": str, "estimand": str, **dict.fromkeys(KEPT_NUMBERS, float), "status": str}
    return Replay(data, pl.DataFrame(rows, schema, orient="row").fill_nan(None), notes)
