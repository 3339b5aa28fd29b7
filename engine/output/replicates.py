"""Writing the table of kept replicates that users read, a batch of rows at a time."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from rhosim.engine.measures.kept import KEPT_NUMBERS, Kept
from rhosim.engine.measures.totals import Totals
from rhosim.engine.output.folder import Folder
from rhosim.engine.spec.study import Study

ROWS_AT_ONCE = 250_000
ROWS_IN_A_FILE = 50_000_000
KeptRow = tuple[int, Kept]  # with its row of the totals


def export(study: Study, totals: Totals, kept: Iterable[KeptRow], folder: Folder) -> None:
    written = 0
    with contextlib.ExitStack() as stack:
        writer = None
        for batch in _batches(kept):
            table = _frame(study, totals, batch).to_arrow()
            file_number = (written + len(table)) // ROWS_IN_A_FILE
            if writer is None or file_number > written // ROWS_IN_A_FILE:
                stack.close()
                path = stack.enter_context(folder.writing(f"replicates/{file_number:04}.parquet"))
                texts = [name for name in table.column_names if name not in ("replicate", *KEPT_NUMBERS[1:])]
                sink = stack.enter_context(path.open("wb"))
                writer = stack.enter_context(pq.ParquetWriter(sink, table.schema, use_dictionary=texts))
            writer.write_table(table)
            written += len(table)


def _batches(kept: Iterable[KeptRow]) -> Iterator[list[KeptRow]]:
    batch, rows = list[KeptRow](), 0
    for row, one in kept:
        for piece in one.in_pieces(ROWS_AT_ONCE):
            batch.append((row, piece))
            if (rows := rows + len(piece.replicates)) >= ROWS_AT_ONCE:
                yield batch
                batch, rows = [], 0
    if batch:
        yield batch


def _frame(study: Study, totals: Totals, batch: Sequence[KeptRow]) -> pl.DataFrame:
    rows, pieces = np.array([row for row, _ in batch]), [kept for _, kept in batch]
    lengths = [len(kept.replicates) for kept in pieces]
    piece = np.repeat(np.arange(len(batch)), lengths)
    keys = study.series_frame(totals.series[rows]).with_columns(
        estimand=pl.Series(totals.estimands)[totals.estimand[rows]]
    )
    replicate = np.concatenate([np.arange(kept.replicates.start, kept.replicates.stop) for kept in pieces])
    frame = keys[piece].insert_column(keys.width - 2, pl.Series("replicate", replicate))
    for position, name in enumerate(KEPT_NUMBERS):
        columns = [kept.columns[position] for kept in pieces]
        if all(column is None for column in columns):
            frame = frame.with_columns(pl.lit(None, pl.Float64).alias(name))
        else:
            filled = [
                np.full(n, np.nan) if column is None else column for column, n in zip(columns, lengths, strict=True)
            ]
            frame = frame.with_columns(pl.Series(name, np.concatenate(filled), nan_to_null=True))
    offsets = np.cumsum([0, *(len(kept.statuses) for kept in pieces)])
    statuses = pl.Series([text for kept in pieces for text in kept.statuses])
    return frame.with_columns(status=statuses[offsets[piece] + np.concatenate([kept.status for kept in pieces])])
