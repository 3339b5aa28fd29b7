"""What a run would reuse, what it would compute and why, and about how long that would take."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rhosim.engine.interruptions import remembering_signals
from rhosim.engine.measures.stretches import Stretches
from rhosim.engine.output.cleaning import latest_dependencies
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.part_files import PartFiles
from rhosim.engine.run.rehearsal import LONGEST_TRIAL
from rhosim.engine.run.stock import Stock
from rhosim.engine.run.tasks import CellWork, Piece, Task, run_task
from rhosim.engine.run.workers.pools import Pool, local_pool
from rhosim.engine.run.workers.supervision import WorkersDied
from rhosim.engine.spec.study import Study

_MOST_CELLS_TIMED, _SECONDS_A_CELL, _SECONDS_IN_ALL = 6, 0.05, 4.0


class Need(NamedTuple):
    """Of one estimator, in replicates over all cells."""

    label: str
    reused: int
    to_compute: int
    why: str


class Forecast(NamedTuple):
    """`seconds` is for one worker. With `is_at_least`, some fit was not waited for."""

    needs: list[Need]
    seconds: float
    is_at_least: bool


def forecast(study: Study, out: Path) -> Forecast:
    """A run to a precision is foreseen up to its first look at the Monte Carlo errors."""
    folder = Folder(out)
    files = PartFiles(folder.parts, study)
    stock = Stock(study, files)
    work = stock.all_work(stock.finished.missing())
    missing, count = work.fits | work.parts, len(study.labels)
    to_compute = _by_estimator(study, missing)
    wanted = stock.finished.goals.reshape(-1, count).sum(axis=0)
    earlier, needs = latest_dependencies(folder), []
    for position, label in enumerate(study.labels):
        own = missing.where(study.series.estimator(missing.series) == position)
        causes = _causes(study, position, earlier, files, stock, own) if len(own) else ()
        needs.append(
            Need(label, int(wanted[position] - to_compute[position]), int(to_compute[position]), "; ".join(causes))
        )
    with remembering_signals(), local_pool(study, 1) as pool:
        return Forecast(needs, *_seconds(study, missing, stock, pool))


def _by_estimator(study: Study, some: Stretches) -> np.ndarray:
    return np.bincount(study.series.estimator(some.series), some.stop - some.start, len(study.labels))


def _causes(
    study: Study,
    position: int,
    earlier: Mapping[str, Mapping[str, str]],
    files: PartFiles,
    stock: Stock,
    missing: Stretches,
) -> Iterator[str]:
    if (before := earlier.get(study.labels[position])) is None:
        yield "it is new" if earlier else "nothing is stored"
        return
    now, of_fits = study.parts_depend_on[position], study.fits_depend_on[position]
    changed = [name for name in {**now, **before} if now.get(name) != before.get(name)]
    of_its_fits = [name for name in changed if name in of_fits or name not in now]
    if of_its_fits or files.changed_files:
        yield "changed: " + ", ".join([*of_its_fits, *sorted(files.changed_files)][:5])
    elif not len(missing - files.overtime):
        yield "they ran past a lower time limit"
    elif stock.lacked_fits:
        yield "its replicates were not kept"
    elif changed and not stock.keeps:
        yield f"changed: {', '.join(changed)}; and its replicates were not kept"
    else:
        yield (
            "more replicates, or an unfinished run"
            if missing.start.any()
            else "new cells, another seed, or an unfinished run"
        )


def _seconds(study: Study, missing: Stretches, stock: Stock, pool: Pool) -> tuple[float, bool]:
    """By the stored times of series that have them, and for the rest by a short trial in a few cells."""
    counts, each = missing.stop - missing.start, stock.times.each(missing.series)
    is_known = each > _SECONDS_A_CELL / 50  # for quicker fits, the drawing and the engine matter too
    rest = missing.where(~is_known)
    cells = np.unique(study.series.cell(rest.series))
    paces, spent, is_at_least = [], 0.0, False
    for cell in (
        cells[np.unique(np.linspace(0, len(cells) - 1, _MOST_CELLS_TIMED).astype(int))].tolist() if len(cells) else ()
    ):
        estimators = np.unique(study.series.estimator(rest.series[study.series.cell(rest.series) == cell])).tolist()
        with contextlib.suppress(WorkersDied):
            pace, seconds, was_cut_short = _trial(
                study, CellWork(cell, study.design.set_parameters(cell), tuple(estimators)), pool
            )
            paces.append(pace / len(estimators))
            spent, is_at_least = spent + seconds, is_at_least or was_cut_short
        if spent > _SECONDS_IN_ALL:
            break
    return float(counts[is_known] @ each[is_known] + rest.replicates * np.mean(paces or [0])), is_at_least


def _trial(study: Study, work: CellWork, pool: Pool) -> tuple[float, float, bool]:
    """The seconds for one replicate of a cell, those that the trial took, and whether a fit was ended."""
    limit = min(study.program.time_limit or math.inf, LONGEST_TRIAL)
    count, spent = 1, 0.0
    while True:
        piece = Piece(study.group(work.cell), [work], range(count), as_fits=count < study.program.block_size)
        (result,) = pool.run(run_task, [Task([piece], reseeded=None)], deaths=1, time_limit=limit)
        spent += result.seconds
        done = sum(replicates for _, _, replicates in result.times) / len(work.estimators)
        if any(one.time_limit for one in result.fits):
            return result.seconds, spent, limit != study.program.time_limit
        if (
            result.seconds > (_SECONDS_A_CELL if count > 1 else 4 * _SECONDS_A_CELL)
            or count >= study.settings.replicates
        ):
            return result.seconds / done, spent, False
        count = min(8 * count, study.settings.replicates)
