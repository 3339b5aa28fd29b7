"""Kept replicates: from the blocks under `parts/` to the table that users read, a few blocks at a time."""

import contextlib
from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from rhosim.engine.errors import RunError
from rhosim.engine.measures import formulas
from rhosim.engine.measures.kept import KEPT_NUMBERS
from rhosim.engine.measures.table import MEASURES
from rhosim.engine.measures.totals import Totals
from rhosim.engine.measures.tracks import ANY_ESTIMAND
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.part_files import KEPT, UNREADABLE, PartFiles, part_files, row_groups
from rhosim.engine.output.summary import finite_or_null
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.outcomes import NOT_RETURNED, OK

ROWS_AT_ONCE = 250_000
ROWS_IN_A_FILE = 50_000_000


def export(study: Study, files: PartFiles, totals: Totals, summary: pl.DataFrame, folder: Folder) -> pl.DataFrame:
    """Write `replicates/`. Returns the summary with the measures that take a second look at the replicates."""
    rows = summary.select("estimand", "mean").with_columns(series=totals.series).with_row_index("row")
    tests = {measure: measure.holds for measure in MEASURES.values() if measure.holds}
    hits = {measure: np.zeros(len(summary)) for measure in tests}
    written = 0
    with contextlib.ExitStack() as stack:
        writer = None
        for blocks in _blocks(study, files, totals, rows):
            frame = _unnest(blocks)
            for measure, holds in tests.items():
                hits[measure] += np.bincount(frame["row"].filter(holds(frame)).to_numpy(), minlength=len(summary))
            table = study.series_frame(frame["series"].to_numpy())
            table = table.insert_column(table.width - 1, frame["replicate"])
            table = table.hstack(frame.select("estimand", *KEPT_NUMBERS, "status")).to_arrow()
            file_number = (written + len(frame)) // ROWS_IN_A_FILE
            if writer is None or file_number > written // ROWS_IN_A_FILE:
                stack.close()
                path = stack.enter_context(folder.writing(f"replicates/{file_number:04}.parquet"))
                texts = [name for name in table.column_names if name not in ("replicate", *KEPT_NUMBERS[1:])]
                sink = stack.enter_context(path.open("wb"))
                writer = stack.enter_context(pq.ParquetWriter(sink, table.schema, use_dictionary=texts))
            writer.write_table(table)
            written += len(frame)
    for measure, count in hits.items():
        with np.errstate(all="ignore"):
            known = np.where(summary["mean"].is_null(), np.nan, count)
            share, mcse = formulas.proportion(known, measure.out_of.formula(totals))
        summary = summary.with_columns(finite_or_null(measure.name, share), finite_or_null(measure.mcse_name, mcse))
    return summary


def _blocks(study: Study, files: PartFiles, totals: Totals, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Each kept block once, though several files may hold it."""
    size, goals = study.program.block_size, totals.goals
    offsets = np.concatenate([[0], np.cumsum(-(-goals // size))])
    found = np.zeros(offsets[-1], dtype=bool)
    seen = set(files.damaged)
    while not found.all() and (paths := [path for path in part_files(files.folder) if path not in seen]):
        seen.update(paths)
        for frame in (frame for path in paths for frame in _readable(row_groups(path))):
            frame = files.own_rows(frame.filter(pl.col("kind") == KEPT))
            series, start, stop = (frame[name].to_numpy() for name in ("series", "start", "stop"))
            slot = np.minimum(offsets[series] + start // size, len(found) - 1)
            wanted = (start < goals[series]) & (stop >= np.minimum(start + size, goals[series])) & ~found[slot]
            found[slot[wanted]] = True
            frame = frame.with_columns(stop=np.minimum(stop, goals[series])).filter(wanted)
            frame = _with_estimands(frame, rows).sort("series", "estimand", "start")
            yield from frame.iter_slices(max(1, ROWS_AT_ONCE // size))
    if not found.all():
        raise RunError(f"files vanished from {files.folder} during the run; run it again")


def _readable(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    with contextlib.suppress(*UNREADABLE):
        yield from frames


def _with_estimands(blocks: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A block without an estimand stands for each of its series' that has no block of its own there."""
    is_unnamed = pl.col("estimand") == ANY_ESTIMAND
    named = blocks.filter(~is_unnamed).join(rows, on=["series", "estimand"])
    standing_in = blocks.filter(is_unnamed).drop("estimand").join(rows, on="series").select(named.columns)
    return pl.concat([named, standing_in]).unique(["series", "estimand", "start"], keep="first", maintain_order=True)


def _unnest(blocks: pl.DataFrame) -> pl.DataFrame:
    lengths = (blocks["stop"] - blocks["start"]).to_numpy()
    block = np.repeat(np.arange(len(blocks)), lengths)
    within = np.arange(len(block)) - (np.cumsum(lengths) - lengths)[block]

    has_values = pl.any_horizontal(pl.col("estimate", "p_value").list.len() > 0)
    usual = blocks.select(pl.when(has_values).then(pl.lit(OK)).otherwise(pl.lit(NOT_RETURNED))).to_series()

    def flat(column: pl.Series) -> pl.Series:
        present = column.list.len().fill_null(0).to_numpy().astype(np.int64)
        index = pl.Series((np.cumsum(present) - present)[block] + within).set(pl.Series(present[block] == 0), None)
        return column.filter(present > 0).list.explode().gather(index)

    return blocks.select("series", "row", "mean", "estimand")[block].with_columns(
        *(flat(blocks[name]).fill_nan(None) for name in KEPT_NUMBERS),
        flat(blocks["status"]).fill_null(usual.gather(block)),
        replicate=blocks["start"].to_numpy()[block] + within,
    )
