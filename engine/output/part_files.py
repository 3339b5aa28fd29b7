"""The files under `parts/`. Each is written once, whole, under a new name, so that many runs can share a folder.

A row is a part: its `cell` and `estimator` keys, its track, its range and its `state`. Kept replicates are rows of
the kind `replicates`, one for each block, in the same file as the parts that count them.
"""

import contextlib
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from rhosim.engine.files import atomic
from rhosim.engine.measures import moments
from rhosim.engine.measures.parts import Parts, concatenate
from rhosim.engine.measures.tally import KEPT_NUMBERS, Kept, Label
from rhosim.engine.spec.study import Study
from rhosim.estimators.jit import Floats, Integers

SECONDS_BETWEEN_WRITES = 2.0
KEPT = "replicates"
KEPT_COLUMNS = (*KEPT_NUMBERS, "status")
_PART_COLUMNS = ("cell", "estimator", *Label._fields, "start", "stop")
_MOST_WAITING_BYTES = 24_000_000
_FILES_TO_JOIN, _LARGEST_JOINED_BYTES = 16, 1_000_000_000


class Store:
    def __init__(self, folder: Path, study: Study) -> None:
        self.folder, self._study = folder, study
        self.damaged: list[Path] = []
        self._cells = pl.Series(study.cell_keys, dtype=pl.String)
        self._estimators = pl.Series(study.estimator_keys, dtype=pl.String)
        self._waiting: list[Parts] = []
        self._waiting_bytes, self._written_at = 0, time.monotonic()
        self._tiers: dict[int, list[Path]] = {}

    def read(self) -> Iterator[Parts]:
        """The stored parts of this study. With `keep_replicates`, only those whose replicates were kept."""
        for path in part_files(self.folder):
            try:
                # All columns are read, so that damage anywhere in a file is found before its parts are trusted.
                frames = [self.own_rows(frame).drop(KEPT_COLUMNS, strict=False) for frame in row_groups(path)]
                frame = pl.concat(frames)
            except FileNotFoundError:  # another run has just joined it to others
                continue
            except DAMAGE:
                self.damaged.append(path)
                continue
            if not self._study.program.keep_replicates or (frame["kind"] == KEPT).any():
                yield _parts(frame.filter(pl.col("kind") != KEPT))

    def own_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows of this study, with their `series` in place of their keys."""
        cell, estimator = (
            pl.col(name).replace_strict(keys, pl.int_range(len(keys), eager=True), default=None)
            for name, keys in (("cell", self._cells), ("estimator", self._estimators))
        )
        series = frame.with_columns(series=cell * len(self._estimators) + estimator)
        return series.drop("cell", "estimator").drop_nulls("series")

    def add(self, parts: Parts) -> None:
        self._waiting.append(parts)
        kept = (column for block in parts.kept for column in block.columns if column is not None)
        self._waiting_bytes += parts.states.nbytes + sum(column.nbytes for column in kept)
        if self._waiting_bytes > _MOST_WAITING_BYTES or time.monotonic() - self._written_at > SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            parts = concatenate(self._waiting)
            frames = [_part_rows(parts), *([_kept_rows(parts.kept)] if parts.kept else [])]
            frame = pl.concat(frames, how="diagonal")
            cell, estimator = np.divmod(frame["series"].to_numpy(), len(self._estimators))
            keys = {"cell": self._cells.gather(cell), "estimator": self._estimators.gather(estimator)}
            path = write_part_file(self.folder, iter([frame.drop("series").with_columns(**keys)]))
            self._waiting, self._waiting_bytes = [], 0
            self._join(0, path)
        self._written_at = time.monotonic()

    def _join(self, tier: int, path: Path) -> None:
        """Join this run's own small files, so that their number grows with the logarithm of its time."""
        paths = self._tiers.setdefault(tier, [])
        paths.append(path)
        if len(paths) == _FILES_TO_JOIN:
            del self._tiers[tier]
            with contextlib.suppress(*DAMAGE):  # the small files still hold everything
                if sum(path.stat().st_size for path in paths) <= _LARGEST_JOINED_BYTES:
                    joined = write_part_file(self.folder, (frame for path in paths for frame in row_groups(path)))
                    for path in paths:
                        path.unlink()
                    self._join(tier + 1, joined)


DAMAGE = (OSError, ValueError, pa.ArrowException, pl.exceptions.PolarsError)


def part_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[!.]*.parquet"))


def row_groups(path: Path) -> Iterator[pl.DataFrame]:
    with path.open("rb") as source:
        file = pq.ParquetFile(source, page_checksum_verification=True)
        for group in range(file.num_row_groups):
            yield pl.DataFrame(file.read_row_group(group, use_threads=False))


def write_part_file(folder: Path, frames: Iterator[pl.DataFrame]) -> Path:
    path, first = folder / f"{uuid.uuid4().hex}.parquet", next(frames).to_arrow()
    options = {"write_page_checksum": True, "use_dictionary": list(_PART_COLUMNS), "write_statistics": False}
    with (
        atomic(path) as temporary,
        temporary.open("wb") as sink,
        pq.ParquetWriter(sink, first.schema, **options) as file,
    ):
        file.write_table(first)
        for frame in frames:
            file.write_table(frame.to_arrow())
    return path


def remove_parts(folder: Path, belongs: pl.Expr, is_ours: Callable[[Path], bool]) -> tuple[int, int]:
    """Drop the rows that do not belong, and damaged files. Returns how many rows went and how many stayed."""
    removed = stayed = 0
    for path in filter(is_ours, part_files(folder)):
        try:
            counts = [(len(frame.filter(belongs)), len(frame)) for frame in row_groups(path)]
        except (FileNotFoundError, PermissionError):
            continue
        except DAMAGE:
            counts = []
        staying, present = sum(count for count, _ in counts), sum(count for _, count in counts)
        if 0 < staying < present:
            write_part_file(folder, (frame.filter(belongs) for frame in row_groups(path)))
        if not staying or staying < present:
            path.unlink(missing_ok=True)
        removed, stayed = removed + present - staying, stayed + staying
    return removed, stayed


def _part_rows(parts: Parts) -> pl.DataFrame:
    labels = pl.DataFrame(parts.labels, schema=dict.fromkeys(Label._fields, pl.String), orient="row")[parts.label]
    state = pl.Series(parts.states).cast(pl.List(pl.Float64))
    return labels.with_columns(series=parts.series, start=parts.start, stop=parts.stop, state=state)


def _parts(frame: pl.DataFrame) -> Parts:
    labels = frame.select(Label._fields).unique(maintain_order=True).with_row_index("label")
    label: Integers = frame.join(labels, on=Label._fields, maintain_order="left")["label"].cast(pl.Int64).to_numpy()
    states = frame["state"].list.to_array(moments.WIDTH).to_numpy(writable=True).reshape(-1, moments.WIDTH)
    series, start, stop = (frame[name].to_numpy(writable=True) for name in ("series", "start", "stop"))
    return Parts(series, label, start, stop, states, [Label(*row[1:]) for row in labels.rows()])


def _kept_rows(kept: Sequence[Kept]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "kind": [KEPT] * len(kept),
            "estimand": [block.estimand for block in kept],
            "series": [block.series for block in kept],
            "start": [block.replicates.start for block in kept],
            "stop": [block.replicates.stop for block in kept],
            **{name: _lists([block.columns[index] for block in kept]) for index, name in enumerate(KEPT_NUMBERS)},
            "status": pl.Series([block.status for block in kept], dtype=pl.List(pl.String)),
        }
    )


def _lists(arrays: list[Floats | None]) -> pl.Series:
    """A list for each array, and an empty one for None."""
    offsets = np.cumsum([0, *(0 if array is None else len(array) for array in arrays)])
    values = np.concatenate([np.empty(0), *(array for array in arrays if array is not None)])
    return pl.Series(pa.LargeListArray.from_arrays(pl.Series(offsets).to_arrow(), pl.Series(values).to_arrow()))
