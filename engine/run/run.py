"""One run of a study into its results folder."""

import datetime
import json
import math
import platform
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.files import TEMPORARY_SUFFIX, write_atomically
from rhosim.engine.measures.finished import Ledger
from rhosim.engine.output import kept as replicates
from rhosim.engine.output.folder import Folder, read_manifest
from rhosim.engine.output.part_files import Store, remove_parts
from rhosim.engine.output.results import Results
from rhosim.engine.output.summary import Totals
from rhosim.engine.run.chunking import Gaps, Planner
from rhosim.engine.run.pools import open_pool
from rhosim.engine.run.runner import Progress, Runner
from rhosim.engine.run.shards import Shard
from rhosim.engine.run.worker import run_pieces
from rhosim.engine.spec.study import Study
from rhosim.engine.versions import NUMERICAL_LIBRARIES, code_digest, versions

KEYS = ".keys.json"
_RESOLVED_KEYS = ("seed", "level", "null_value", "keep_replicates", "figures")
_SECONDS_UNTIL_ABANDONED = 3600


@dataclass
class Run:
    """`results` is None for a shard. The counts are of replicates, summed over cells and estimators."""

    results: Results | None
    computed: int
    reused: int
    damaged: list[Path]


def run(
    study: Study,
    out: Path,
    *,
    jobs: int = 1,
    shard: Shard | None = None,
    scheduler: str | None = None,
    progress: Progress = lambda done, needed: None,
    finish: Callable[[Folder], None] = lambda folder: None,
) -> Run:
    """`finish` is called once the tables are written, while no other run can replace them."""
    began, folder = time.perf_counter(), Folder(out)
    store = Store(folder.parts, study)
    try:
        with open_pool(study, jobs, scheduler) as pool:
            folder.claim()
            with folder.locked():
                if folder.manifest.get("fingerprint") != study.fingerprint:
                    _begin(folder, study)
            runner = Runner(study, store, pool, shard, progress)
            runner.run()
        if shard:
            return Run(None, runner.computed, 0, store.damaged)
        with folder.locked():
            _begin(folder, study)
            _write_tables(folder, store, runner)
            folder.update(
                complete=True,
                at_max=[study.design.name(cell) for cell in runner.at_max],
                finished=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
                seconds=round(time.perf_counter() - began, 2),
            )
            finish(folder)
            results = Results(out)
    except OSError as error:
        raise RunError(f"cannot write to {out}: {error.strerror or error}. Finished parts are kept") from None
    return Run(results, runner.computed, int(runner.ledger.goals.sum(dtype=object)) - runner.computed, store.damaged)


def summary_in_memory(study: Study) -> pl.DataFrame:
    """The summary of a small study, computed in this process and stored nowhere."""
    count, planner = study.settings.replicates, Planner(study)
    ledger = Ledger(np.full(study.series_count, count), count, study.program.block_size)
    for task in planner.tasks(Gaps(*ledger.missing()), 1):
        ledger.add(run_pieces(study.program, task, math.inf).parts)
    return Totals(study, ledger.totals(), ledger.goals).summary()


def clean(out: Path) -> tuple[int, int]:
    """Remove parts that neither the latest run nor the latest run of the unchanged spec would use."""
    folder = Folder(out)
    if read_manifest(out) is None or not (out / KEYS).exists():
        raise InputError(f"{out} is not a results folder, or nothing says which parts belong: run its spec first")
    with folder.locked():
        belongs = pl.any_horizontal(
            pl.col("cell").is_in(pl.Series(keys["cells"], dtype=pl.String).implode())
            & pl.col("estimator").is_in(pl.Series(keys["estimators"], dtype=pl.String).implode())
            for keys in json.loads((out / KEYS).read_bytes()).values()
        )
        for path in out.rglob(f".*{TEMPORARY_SUFFIX}"):
            if time.time() - path.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                path.unlink(missing_ok=True)
        return remove_parts(folder.parts, belongs, lambda path: bool(re.fullmatch("[0-9a-f]{32}", path.stem)))


def _begin(folder: Folder, study: Study) -> None:
    """Say that the run is unfinished, and only then take away the outputs of an earlier one."""
    folder.manifest = _description(study) | {"files": folder.manifest["files"]}
    folder.update()
    folder.remove("")
    keys = {"cells": study.cell_keys, "estimators": study.estimator_keys}
    try:
        known = json.loads((folder.path / KEYS).read_bytes())
    except (FileNotFoundError, ValueError):
        known = {}
    write_atomically(folder.path / KEYS, json.dumps(known | {"changed" if study.changed else "spec": keys}).encode())


def _description(study: Study) -> dict[str, Any]:
    settings = study.settings
    return {
        "name": study.name,
        "complete": False,
        "spec": study.spec | {key: getattr(settings, key) for key in _RESOLVED_KEYS},
        "defaults": json.loads(json.dumps(study.design.defaults, default=repr)),
        "cells": len(study.design),
        "columns": [name for factor in study.design.factors for name in factor.columns()],
        "factors": [factor.name for factor in study.design.factors if len(factor.levels) > 1],
        "estimators": {e.label: {"use": e.step.name, **e.described_options} for e in study.program.estimators},
        "versions": {"python": platform.python_version(), **versions("rhosim", *NUMERICAL_LIBRARIES)},
        "code": code_digest(),
        "fingerprint": study.fingerprint,
        "inputs": study.inputs_digest if study.is_replayable else None,
        "plugins": {name: source._asdict() for name, source in study.bundle.sources.items()},
    }


def _write_tables(folder: Folder, store: Store, runner: Runner) -> None:
    totals = runner.totals()
    tables = {"summary": totals.summary(), "contrasts": totals.contrasts(), "failures": totals.failures()}
    if runner.study.program.keep_replicates and runner.study.series_count:
        tables["summary"] = replicates.export(store, totals, tables["summary"], folder)
    for name, table in tables.items():
        with folder.writing(f"{name}.parquet") as path, path.open("wb") as file:
            table.write_parquet(file)
