"""Kept replicates: from the blocks under `parts/` to the table that users read, a few blocks at a time."""

import contextlib
from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from rhosim.engine.errors import RunError
from rhosim.engine.measures import formulas as measures
from rhosim.engine.measures.tally import ANY_ESTIMAND, KEPT_NUMBERS
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.part_files import DAMAGE, KEPT, Store, part_files, row_groups
from rhosim.engine.output.summary import Totals
from rhosim.engine.steps.outcomes import OK

ROWS_AT_ONCE = 250_000
ROWS_IN_A_FILE = 50_000_000


def export(store: Store, totals: Totals, summary: pl.DataFrame, folder: Folder) -> pl.DataFrame:
    """Write `replicates/`. Returns the summary with the one measure that takes a second look at the replicates."""
    rows = summary.select("estimand", "mean").with_columns(series=totals.series).with_row_index("row")
    hits, written = np.zeros(len(summary)), 0
    with contextlib.ExitStack() as stack:
        writer = None
        for blocks in _blocks(store, totals):
            frame = _unnest(_with_estimands(blocks, rows))
            covers = frame.filter(pl.col("mean").is_between("ci_low", "ci_high"))
            hits += np.bincount(covers["row"].to_numpy(), minlength=len(hits))
            table = totals.study.series_frame(frame["series"].to_numpy())
            table = table.insert_column(table.width - 1, frame["replicate"])
            table = table.hstack(frame.select("estimand", *KEPT_NUMBERS, "status")).to_arrow()
            if writer is None or (written + len(frame)) // ROWS_IN_A_FILE > written // ROWS_IN_A_FILE:
                stack.close()
                path = stack.enter_context(
                    folder.writing(f"replicates/{(written + len(frame)) // ROWS_IN_A_FILE:04}.parquet")
                )
                texts = [name for name in table.column_names if name not in ("replicate", *KEPT_NUMBERS[1:])]
                sink = stack.enter_context(path.open("wb"))
                writer = stack.enter_context(pq.ParquetWriter(sink, table.schema, use_dictionary=texts))
            writer.write_table(table)
            written += len(frame)
    with np.errstate(all="ignore"):
        known = np.where(summary["mean"].is_null(), np.nan, hits)
        share, mcse = measures.proportion(known, summary["intervals"].to_numpy().astype(float))
    return summary.with_columns(
        pl.Series("coverage_unbiased", share, nan_to_null=True),
        pl.Series("coverage_unbiased_mcse", mcse, nan_to_null=True),
    )


def _blocks(store: Store, totals: Totals) -> Iterator[pl.DataFrame]:
    """Each kept block once, though several files may hold it."""
    size, goals = totals.study.program.block_size, totals.goals
    offsets = np.concatenate([[0], np.cumsum(-(-goals // size))])
    found = np.zeros(offsets[-1], dtype=bool)
    seen = set(store.damaged)
    while not found.all() and (paths := [path for path in part_files(store.folder) if path not in seen]):
        seen.update(paths)
        for frame in (frame for path in paths for frame in _readable(row_groups(path))):
            frame = store.own_rows(frame.filter(pl.col("kind") == KEPT))
            series, start, stop = (frame[name].to_numpy() for name in ("series", "start", "stop"))
            slot = np.minimum(offsets[series] + start // size, len(found) - 1)
            wanted = (start < goals[series]) & (stop >= np.minimum(start + size, goals[series])) & ~found[slot]
            found[slot[wanted]] = True
            frame = frame.with_columns(stop=np.minimum(stop, goals[series])).filter(wanted)
            yield from frame.sort("series", "estimand", "start").iter_slices(max(1, ROWS_AT_ONCE // size))
    if not found.all():
        raise RunError(f"files vanished from {store.folder} during the run; run it again")


def _readable(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    with contextlib.suppress(*DAMAGE):
        yield from frames


def _with_estimands(blocks: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A block in which an estimator never returned stands for each estimand of its series."""
    unnamed = pl.col("estimand") == ANY_ESTIMAND
    named = blocks.filter(~unnamed).join(rows, on=["series", "estimand"], maintain_order="left")
    return pl.concat([named, blocks.filter(unnamed).drop("estimand").join(rows, on="series").select(named.columns)])


def _unnest(blocks: pl.DataFrame) -> pl.DataFrame:
    lengths = (blocks["stop"] - blocks["start"]).to_numpy()
    block = np.repeat(np.arange(len(blocks)), lengths)
    within = np.arange(len(block)) - (np.cumsum(lengths) - lengths)[block]

    def flat(column: pl.Series) -> pl.Series:
        present = column.list.len().fill_null(0).to_numpy().astype(np.int64)
        index = pl.Series((np.cumsum(present) - present)[block] + within).set(pl.Series(present[block] == 0), None)
        return column.filter(present > 0).list.explode().gather(index)

    return blocks.select("series", "row", "mean", "estimand")[block].with_columns(
        *(flat(blocks[name]).fill_nan(None) for name in KEPT_NUMBERS),
        flat(blocks["status"]).fill_null(OK),
        replicate=blocks["start"].to_numpy()[block] + within,
    )
