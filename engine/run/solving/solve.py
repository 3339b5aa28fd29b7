"""The searches of all a study's cells and estimators, whose points are simulated together."""

import dataclasses
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from rhosim.engine.errors import InputError, RunError, nearest
from rhosim.engine.interruptions import remembering_signals
from rhosim.engine.measures.table import CONTRAST_MEASURES, MEASURES
from rhosim.engine.output.part_files import PartFiles
from rhosim.engine.output.summary import contrast_table, summary_table
from rhosim.engine.run.runner import Progress, Runner
from rhosim.engine.run.second_look import SecondLook
from rhosim.engine.run.solving.search import Answer, Asked, Point, Question, Search
from rhosim.engine.run.workers.pools import Pool
from rhosim.engine.spec.design import Design, Factor
from rhosim.engine.spec.study import Study

Others = tuple[int, ...]  # the level of each factor but the one that varies
Series = tuple[Others, int]  # with the estimator


class Solved(NamedTuple):
    """The counts are of replicates."""

    table: pl.DataFrame
    computed: int
    reused: int


def solve(
    study: Study,
    vary: str,
    measure: str,
    question: Question,
    pool: Pool,
    folder: Path | None = None,
    progress: Progress = lambda done, needed: None,
) -> Solved:
    """The study has the factor `vary`, at any levels. Replicates are stored in `folder`."""
    known = [*MEASURES, *(one.label for one in study.measures)]
    if measure not in known:
        raise InputError(f"--target: unknown measure '{measure}'; {nearest(measure, known)}")
    if measure in CONTRAST_MEASURES and study.program.baseline is None:
        raise InputError(f"--target: {measure} needs a `baseline`")
    simulator = _Simulator(study, vary, measure, pool, folder, progress)
    try:
        with remembering_signals():
            answers = _answers(simulator, question)
    except OSError as error:
        raise RunError(f"cannot write to {folder}: {error.strerror or error}. Finished replicates are kept") from None
    reused = max(0, sum(simulator.used.values()) - simulator.computed)
    return Solved(simulator.table(answers, question.is_whole), simulator.computed, reused)


def _answers(simulator: _Simulator, question: Question) -> dict[tuple[Series, str], tuple[Answer, int]]:
    """The first points tell which estimands there are."""
    opening = next(Search(question).steps())
    first = simulator.simulate(dict.fromkeys(simulator.all_series, opening))
    searches = {(series, name): Search(question) for series in simulator.all_series for name in first[series]}
    steps = {key: search.steps() for key, search in searches.items()}
    asked, found, answers = {key: next(step) for key, step in steps.items()}, first, {}
    while asked:
        wanted: dict[Series, Asked] = defaultdict(dict)
        for (series, name), points in list(asked.items()):
            nothing = Point(math.nan, math.nan, 1)
            try:
                asked[series, name] = steps[series, name].send(
                    {value: found[series].get(name, {}).get(value, nothing) for value in points}
                )
            except StopIteration as ended:
                del asked[series, name]
                answers[series, name] = (
                    ended.value,
                    sum(point.replicates for point in searches[series, name].points.values()),
                )
                continue
            for value, count in asked[series, name].items():
                wanted[series][value] = max(count, wanted[series].get(value, 0))
        found = simulator.simulate(wanted) if wanted else {}
    return {key: answers[key] for key in searches}


class _Simulator:
    def __init__(
        self, study: Study, vary: str, measure: str, pool: Pool, folder: Path | None, progress: Progress
    ) -> None:
        self._study, self._vary, self._measure = study, vary, measure
        self._pool, self._folder, self._progress = pool, folder, progress
        self._position = [factor.name for factor in study.design.factors].index(vary)
        others = dict.fromkeys(map(tuple, np.delete(study.design.cells, self._position, axis=1).tolist()))
        self.all_series = [(cell, estimator) for cell in others for estimator in range(len(study.labels))]
        self.computed = 0
        self.used: dict[tuple[tuple[Others, float], int], int] = {}  # the most replicates, by cell and estimator
        self._reseeded: list[str] | None = None

    def simulate(self, wanted: Mapping[Series, Asked]) -> dict[Series, dict[str, dict[float, Point]]]:
        """By estimand, and then by value."""
        cells = list(dict.fromkeys((others, value) for (others, _), points in wanted.items() for value in points))
        study = self._study_of(cells, max(max(points.values()) for points in wanted.values()))
        goals, size = np.zeros((len(cells), len(study.labels)), np.int64), study.program.block_size
        numbers = {cell: number for number, cell in enumerate(cells)}
        for (others, estimator), points in wanted.items():
            for value, count in points.items():
                goals[numbers[others, value], estimator] = min(-(-count // size) * size, study.settings.replicates)
        if any(one.over == "common" for one in study.measures):
            goals[:] = goals.max(axis=1, keepdims=True)
        done = self.computed
        storage = PartFiles(self._folder, study) if self._folder else None
        runner = Runner(
            study, self._pool, storage, progress=lambda more, needed: self._progress(done + more, done + needed)
        )
        runner.stock.finished.goals[:] = goals.ravel()
        runner.run(self._reseeded)
        self._reseeded = runner.reseeded if runner.computed else self._reseeded
        self.computed = done + runner.computed
        for key, count in zip(itertools.product(cells, range(len(study.labels))), goals.ravel().tolist(), strict=True):
            self.used[key] = max(count, self.used.get(key, 0))
        totals = runner.stock.totals()
        frame = (contrast_table if self._measure in CONTRAST_MEASURES else summary_table)(study, totals)
        if self._measure not in MEASURES or MEASURES[self._measure].formula is None:
            deque((look := SecondLook(study, totals, frame)).rows(runner.stock), maxlen=0)
            frame = look.summary()
        # An estimator's option leaves the data as they are, so two points are worth no more than one.
        wider = 1 if self._vary in study.program.model.arguments else math.sqrt(2)
        found: dict[Series, dict[str, dict[float, Point]]] = {series: defaultdict(dict) for series in wanted}
        rows = frame.select("estimand", pl.col(self._measure, f"{self._measure}_mcse").fill_null(math.nan)).rows()
        for series, (estimand, measure, mcse) in zip(totals.series.tolist(), rows, strict=True):
            (others, value), estimator = cells[study.series.cell(series)], study.series.estimator(series)
            if value in wanted.get((others, estimator), ()):
                found[others, estimator][estimand][value] = Point(measure, wider * mcse, int(goals.flat[series]))
        return found

    def table(self, answers: Mapping[tuple[Series, str], tuple[Answer, int]], is_whole: bool) -> pl.DataFrame:
        design = self._study.design
        factors = [factor for factor in design.factors if factor.name != self._vary]
        cells = np.array([others for (others, _), _ in answers], np.int64).reshape(len(answers), -1)
        number = pl.Int64 if is_whole else pl.Float64
        rows = [
            (self._study.labels[estimator], estimand, *answer[:3], count, answer.note)
            for ((_, estimator), estimand), (answer, count) in answers.items()
        ]
        schema = {
            "estimator": pl.String,
            "estimand": pl.String,
            **dict.fromkeys(Answer._fields[:3], number),
            "replicates": pl.Int64,
            "note": pl.String,
        }
        found = pl.DataFrame(rows, schema, orient="row", strict=False)
        if not factors:
            return found
        keys = Design(factors, design.defaults, cells).frame().drop("_cell")
        return keys.rename({name: f"design_{name}" for name in keys.columns if name in found.columns}).hstack(found)

    def _study_of(self, cells: list[tuple[Others, float]], replicates: int) -> Study:
        study, values = self._study, list(dict.fromkeys(value for _, value in cells))
        factors = list(study.design.factors)
        factors[self._position] = Factor(self._vary, [{self._vary: value} for value in values])
        levels = [
            (*others[: self._position], values.index(value), *others[self._position :]) for others, value in cells
        ]
        settings = dataclasses.replace(
            study.settings,
            replicates=replicates,
            keep_replicates=True,
            common_draws=[name for name in study.settings.common_draws if name != self._vary],
        )
        measures = [one for one in study.measures if one.label == self._measure]
        return dataclasses.replace(
            study, design=Design(factors, study.design.defaults, np.array(levels)), settings=settings, measures=measures
        )
