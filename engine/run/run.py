"""One run of a study into its results folder."""

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.interruptions import remembering_signals
from rhosim.engine.measures.parts import Parts
from rhosim.engine.output import cleaning, replicates
from rhosim.engine.output.asked import why_empty
from rhosim.engine.output.failures import failure_table
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.part_files import PartFiles
from rhosim.engine.output.results import Results
from rhosim.engine.output.stored_study import manifest_of
from rhosim.engine.output.summary import contrast_table, summary_table, time_table
from rhosim.engine.run import rehearsal
from rhosim.engine.run.runner import Progress, Runner
from rhosim.engine.run.second_look import SecondLook
from rhosim.engine.run.shards import Shard
from rhosim.engine.run.stock import Stock
from rhosim.engine.run.workers.pools import Pool, ThisProcess, local_pool
from rhosim.engine.run.workers.supervision import WorkersDied
from rhosim.engine.spec.study import Study

_ROWS_IN_A_GROUP = 32_768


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
    fresh: bool = False,
    progress: Progress = lambda done, needed: None,
    say: Callable[[str], None] = lambda text: None,
    finish: Callable[[Folder], None] = lambda folder: None,
) -> Run:
    """`say` is told of a stall or an empty measure. `finish` gets the written tables, before a run can replace them."""
    if fresh and shard:
        raise InputError("--fresh does not go with --shard, for each shard would discard the others' parts")
    began, folder = time.perf_counter(), Folder(out)
    files = _FolderStorage(folder, study, fresh)
    try:
        with remembering_signals():
            with _open_pool(study, jobs, scheduler, say) as pool:
                runner = Runner(study, pool, files, shard, progress, files.begin)
                runner.run()
            folder.claim()
            with folder.locked():
                if not shard or folder.manifest.fingerprint != study.fingerprint:
                    _mark_unfinished(folder, study)
                if shard:
                    return Run(None, runner.computed, 0, files.damaged)
                tables, unsettled = _tables(folder, study, runner.stock), list(map(study.design.name, runner.at_max))
                computed, wanted = runner.computed, int(runner.stock.finished.goals.sum(dtype=object))
                folder.manifest.spec["keep_replicates"] = runner.stock.keeps
                folder.manifest.is_kept_by_default = runner.stock.keeps and not study.settings.keep_replicates
                del runner  # with many cells, memory should not hold the accumulators, the tables and their files
                _write(folder, tables)
                del tables
                _mark_finished(folder, unsettled, time.perf_counter() - began)
                finish(folder)
                results = Results(out)
    except OSError as error:
        raise RunError(f"cannot write to {out}: {error.strerror or error}. Finished parts are kept") from None
    for note in why_empty(results):
        say(note)
    return Run(results, computed, max(0, wanted - computed), files.damaged)


def rehearse_here(study: Study) -> None:
    """Raises InputError if a user's steps would be refused before a run."""
    if study.program.has_users_steps:
        with remembering_signals(), local_pool(study, 1) as pool, contextlib.suppress(WorkersDied):
            rehearsal.rehearsed(study, pool)


def summary_in_memory(study: Study) -> pl.DataFrame:
    """The summary of a small study, computed in this process and stored nowhere."""
    runner = Runner(study, ThisProcess(study))
    with remembering_signals():
        runner.run()
    return summary_table(study, runner.stock.totals())


class _FolderStorage(PartFiles):
    """The folder is not touched until the study has been accepted."""

    def __init__(self, folder: Folder, study: Study, fresh: bool) -> None:
        super().__init__(folder.parts, study)
        self._results_folder, self._fresh = folder, fresh

    def read(self) -> Iterator[Parts]:
        return iter(()) if self._fresh else super().read()

    def begin(self) -> None:
        folder = self._results_folder
        folder.claim()
        with folder.locked():
            _mark_unfinished(folder, self._study)
            if self._fresh:
                cleaning.forget_parts(folder, self._study)


def _open_pool(
    study: Study, workers: int, scheduler: str | None, say: Callable[[str], None]
) -> contextlib.AbstractContextManager[Pool]:
    if scheduler is None:
        return local_pool(study, workers, say)
    try:
        from rhosim.engine.run.workers.dask import dask_pool
    except ImportError:
        raise InputError("--scheduler needs Dask: install rhosim with its extra `cluster`") from None
    return dask_pool(study, scheduler, say)


def _mark_unfinished(folder: Folder, study: Study) -> None:
    """Say so first, and only then take away the outputs of an earlier run."""
    folder.manifest = manifest_of(study).model_copy(update={"files": folder.manifest.files})
    folder.save()
    folder.remove("")
    cleaning.record_run(folder, study)


def _tables(folder: Folder, study: Study, stock: Stock) -> dict[str, pl.DataFrame]:
    """Kept replicates are written on the way, since some measures need them."""
    totals = stock.totals()
    contrasts = contrast_table(study, totals)
    summary = summary_table(study, totals)
    if stock.keeps and study.labels:
        look = SecondLook(study, totals, summary)
        replicates.export(study, totals, look.rows(stock), folder)
        summary = look.summary()
    failures, times = failure_table(study, totals), time_table(study, stock.times)
    return {"summary": summary, "contrasts": contrasts, "failures": failures, "times": times}


def _write(folder: Folder, tables: dict[str, pl.DataFrame]) -> None:
    for name, table in tables.items():
        with folder.writing(f"{name}.parquet") as path, path.open("wb") as file:
            table.write_parquet(file, row_group_size=_ROWS_IN_A_GROUP)


def _mark_finished(folder: Folder, unsettled: list[str], seconds: float) -> None:
    manifest = folder.manifest
    manifest.complete = True
    manifest.at_max = unsettled
    manifest.finished = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    manifest.seconds = round(seconds, 2)
    folder.save()
