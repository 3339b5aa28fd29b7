"""One replicate of one cell, drawn again: its data and its estimates."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rhosim.engine.errors import InputError
from rhosim.engine.measures.tally import KEPT_NUMBERS, keep
from rhosim.engine.output.folder import read_manifest
from rhosim.engine.plugins.bundle import Bundle, Source
from rhosim.engine.run.worker import CellPlan, Job, block_window
from rhosim.engine.spec.document import parse
from rhosim.engine.spec.opening import from_mapping
from rhosim.engine.spec.resolve import resolve
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.definitions import Registry
from rhosim.engine.steps.graph import Graph, Node
from rhosim.engine.steps.outcomes import OK, Outcome, users_traceback
from rhosim.engine.steps.window import listening


@dataclass
class Replay:
    """`data` holds the model's rows by name; `notes` the warnings and tracebacks, by estimator."""

    data: dict[str, Any]
    estimates: pl.DataFrame
    notes: dict[str, str]

    def rows(self) -> pl.DataFrame:
        """The data as one table. A matrix gives a column each, and short columns end in nulls."""
        columns: dict[str, Any] = {}
        for name, value in self.data.items():
            if isinstance(value, list | tuple) and all(np.ndim(item) == 1 for item in value):  # groups of any sizes
                columns |= {f"{name}_{i + 1}": np.asarray(item) for i, item in enumerate(value)}
                continue
            array = np.atleast_1d(value if isinstance(value, np.ndarray) else np.array(value, dtype=object))
            for i, column in enumerate(array.reshape(len(array), int(np.prod(array.shape[1:]))).T):
                plain = column.dtype != object or all(np.isscalar(cell) for cell in column)
                columns[name if array.ndim == 1 else f"{name}_{i + 1}"] = np.array(
                    column.tolist() if plain else [*map(str, column)]
                )
        longest = max(map(len, columns.values()), default=0)
        return pl.DataFrame([pl.Series(n, c).extend_constant(None, longest - len(c)) for n, c in columns.items()])


def stored_study(folder: Path, registry: Registry) -> Study:
    """The study that a folder holds, with its plugins as they were when it ran."""
    if (manifest := read_manifest(folder)) is None:
        raise InputError(f"{folder} is not a results folder")
    if manifest["inputs"] is None:
        raise InputError(
            f"{folder} was run with functions from a notebook or script; give rhosim.replay the spec itself"
        )
    spec = from_mapping(manifest["spec"], manifest["name"])
    spec.bundle = Bundle({name: Source(**source) for name, source in manifest["plugins"].items()})
    try:
        study = resolve(spec, registry)
    except InputError as error:
        raise InputError(
            *error.problems, "If the study has moved, give its spec in place of its results folder."
        ) from None
    if study.inputs_digest != manifest["inputs"]:
        raise InputError(f"rhosim, its libraries or a data file have changed since {folder} was written; run it again")
    return study


def parse_cell(text: str, study: Study) -> dict[str, Any]:
    """Read `rho=0.5,n=25`. A label may hold commas, so only a known column starts a new pair."""
    columns = {name: levels for factor in study.design.factors for name, levels in factor.columns().items()}
    named = "|".join([*map(re.escape, columns), r"\w+"])
    cell = {}
    for pair in filter(None, re.split(rf",\s*(?=(?:{named})\s*=)", text.strip())):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--cell {text}: write it as NAME=VALUE pairs, for example rho=0.5,n=25")
        cell[name] = value if value in columns.get(name, ()) else parse(value, "--cell").data
    return cell


def find_cell(study: Study, wanted: Mapping[str, Any]) -> int:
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


def replay(study: Study, cell: int, replicate: int) -> Replay:
    if not 0 <= replicate < study.settings.replicates:
        raise InputError(f"--replicate must be from 0 to {study.settings.replicates - 1}, not {replicate}")
    parameters, graph = study.design.parameters(cell), Graph(study.program, study.group(cell))
    plan = CellPlan(graph, Job(cell, parameters, tuple(range(len(study.labels)))))
    outcomes: dict[Node, Outcome] = {}
    data, notes, rows = {}, {}, []
    with listening():
        window = block_window(study.program, graph.group, range(replicate, replicate + 1))
        truths = plan.run(window, outcomes)
        try:
            for name in study.model.rows:
                column = window.quantity(*graph.quantity(name, parameters))
                data[name] = column[0] if isinstance(column, list | np.ndarray) else column
        except Exception as error:
            notes[study.model.name] = users_traceback(error)
    for label, node in zip(study.labels, plan.estimators.values(), strict=True):
        outcome = outcomes[node]
        if note := "\n".join([*dict.fromkeys(text for _, text in outcome.warnings), outcome.traceback]).strip():
            notes[label] = note
        for kept in keep(0, outcome, truths):
            numbers = [None if column is None else column[0] for column in kept.columns]
            estimand = kept.estimand or study.program.default_estimand
            rows.append([label, estimand, *numbers, kept.status[0] if kept.status else OK])
    schema = {"estimator": str, "estimand": str, **dict.fromkeys(KEPT_NUMBERS, float), "status": str}
    return Replay(data, pl.DataFrame(rows, schema, orient="row").fill_nan(None), notes)
