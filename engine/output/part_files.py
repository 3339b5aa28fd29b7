"""The files under `parts/`. Each is written once, whole, under a new name, so that many runs can share a folder.

A row is a part: its `cell` and `estimator` keys, its track, its range, its `state`, and the `input_files` that it
depends on. Kept replicates are rows of the kind `replicates`, in the same file as the parts that count them.
"""

import contextlib
import errno
import json
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from rhosim.engine.files import atomic
from rhosim.engine.measures import moments
from rhosim.engine.measures.kept import KEPT_NUMBERS, KeptBlock
from rhosim.engine.measures.parts import Parts, concatenate
from rhosim.engine.measures.tracks import Track
from rhosim.engine.spec.study import Study
from rhosim.estimators.jit import Floats, Integers

SECONDS_BETWEEN_WRITES = 2.0
KEPT = "replicates"
KEPT_COLUMNS = (*KEPT_NUMBERS, "status")
UNREADABLE = (OSError, ValueError, pa.ArrowException, pl.exceptions.PolarsError)
_REPETITIVE_COLUMNS = ("cell", "estimator", "input_files", *Track._fields, "start", "stop")
_MOST_WAITING_BYTES = 24_000_000
_COPIES_OF_A_STATE = 6  # that writing makes, with its keys
_FILES_TO_JOIN, _LARGEST_JOINED_BYTES = 16, 1_000_000_000


class PartFiles:
    """A study's view of the folder. `damaged` lists the files that could not be read."""

    def __init__(self, folder: Path, study: Study) -> None:
        self.folder, self._study = folder, study
        self.damaged: list[Path] = []
        self._cells = pl.Series(study.cell_keys, dtype=pl.String)
        self._estimators = pl.Series(study.estimator_keys, dtype=pl.String)
        self._waiting: list[Parts] = []
        self._waiting_kept: list[KeptBlock] = []
        self._waiting_bytes = 0
        self._written_at = time.monotonic()
        self._tiers: dict[int, list[Path]] = {}
        self._stale_cells: dict[str, list[int]] = {}

    def read(self) -> Iterator[Parts]:
        """The stored parts of this study. With `keep_replicates`, only those whose replicates were kept."""
        for path in part_files(self.folder):
            try:
                # All columns are read, so that damage anywhere in a file is found before its parts are trusted.
                frame = pl.concat(self.own_rows(group).drop(KEPT_COLUMNS, strict=False) for group in row_groups(path))
            except FileNotFoundError:  # another run has just joined it to others
                continue
            except UNREADABLE:
                self.damaged.append(path)
                continue
            if not self._study.program.keep_replicates or (frame["kind"] == KEPT).any():
                for stored in filter(None, frame["input_files"].unique()):
                    self._study.input_files.adopt(json.loads(stored))
                yield _parts(frame.filter(pl.col("kind") != KEPT))

    def own_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows of this study that are not stale, with their `series` in place of their keys."""
        numbered = (
            pl.col(name).replace_strict(keys, pl.int_range(len(keys), eager=True), default=None)
            for name, keys in (("cell", self._cells), ("estimator", self._estimators))
        )
        frame = frame.with_columns(numbered).drop_nulls(["cell", "estimator"])
        for stored in filter(None, frame["input_files"].unique()):
            if stored not in self._stale_cells:
                self._stale_cells[stored] = self._find_stale_cells(stored)
            if stale := self._stale_cells[stored]:
                frame = frame.remove((pl.col("input_files") == stored) & pl.col("cell").is_in(stale))
        series = self._study.series.of(frame["cell"].to_numpy(), frame["estimator"].to_numpy())
        return frame.drop("cell", "estimator").with_columns(series=pl.Series(series, dtype=pl.Int64))

    def add(self, parts: Parts, kept: Sequence[KeptBlock]) -> None:
        self._waiting.append(parts)
        self._waiting_kept += kept
        columns = (column for block in kept for column in block.columns if column is not None)
        self._waiting_bytes += _COPIES_OF_A_STATE * parts.states.nbytes + sum(column.nbytes for column in columns)
        if self._waiting_bytes > _MOST_WAITING_BYTES or time.monotonic() - self._written_at > SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            frames = [_part_rows(concatenate(self._waiting))]
            if self._waiting_kept:
                frames.append(_kept_rows(self._waiting_kept))
            frame = self._with_keys(pl.concat(frames, how="diagonal"))
            path = write_part_file(self.folder, iter([frame]))
            self._waiting, self._waiting_kept, self._waiting_bytes = [], [], 0
            self._join(0, path)
        self._written_at = time.monotonic()

    def _with_keys(self, frame: pl.DataFrame) -> pl.DataFrame:
        study, series = self._study, frame["series"].to_numpy()
        stored = study.input_files.as_text()
        self._stale_cells[stored] = []  # though a step may yet remove a file that it has named
        inputs = pl.Series([stored if is_users else "" for is_users in study.runs_users_code], dtype=pl.String)
        estimator = study.series.estimator(series)
        return frame.drop("series").with_columns(
            cell=self._cells.gather(study.series.cell(series)),
            estimator=self._estimators.gather(estimator),
            input_files=inputs.gather(estimator),
        )

    def _find_stale_cells(self, stored_text: str) -> list[int]:
        """Those whose parts cannot be used if they were computed with these input files."""
        study, stored = self._study, json.loads(stored_text)
        cells = range(len(study.design))
        if not study.input_files.are_as_they_were(stored):
            return list(cells)
        if not (new := study.input_files.new_since(stored)):
            return []
        fixed = list(study.program.fixed_values())
        return [
            cell
            for cell in cells
            if study.input_files.names_any(new, [*study.design.parameters(cell).values(), *fixed])
        ]

    def _join(self, tier: int, path: Path) -> None:
        """Join this run's own small files, so that their number grows with the logarithm of its time."""
        paths = self._tiers.setdefault(tier, [])
        paths.append(path)
        if len(paths) == _FILES_TO_JOIN:
            del self._tiers[tier]
            with contextlib.suppress(*UNREADABLE):  # the small files still hold everything
                if sum(path.stat().st_size for path in paths) <= _LARGEST_JOINED_BYTES:
                    joined = write_part_file(self.folder, (frame for path in paths for frame in row_groups(path)))
                    for path in paths:
                        path.unlink()
                    self._join(tier + 1, joined)


def part_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[!.]*.parquet"))


def row_groups(path: Path) -> Iterator[pl.DataFrame]:
    with path.open("rb") as source:
        file = pq.ParquetFile(source, page_checksum_verification=True)
        for group in range(file.num_row_groups):
            frame = pl.DataFrame(file.read_row_group(group, use_threads=False))
            yield frame if "input_files" in frame.columns else frame.with_columns(input_files=pl.lit(""))  # format 1


def is_damage(error: BaseException) -> bool:
    """Whether the fault lies in the file's content, and not in the system that serves it."""
    return not isinstance(error, MemoryError) and getattr(error, "errno", None) in (None, errno.EINVAL)


def write_part_file(folder: Path, frames: Iterator[pl.DataFrame]) -> Path:
    path, first = folder / f"{uuid.uuid4().hex}.parquet", next(frames).to_arrow()
    options = {"write_page_checksum": True, "use_dictionary": list(_REPETITIVE_COLUMNS), "write_statistics": False}
    with (
        atomic(path) as temporary,
        temporary.open("wb") as sink,
        pq.ParquetWriter(sink, first.schema, **options) as file,
    ):
        file.write_table(first)
        for frame in frames:
            file.write_table(frame.to_arrow())
    return path


def drop_rows(path: Path, doomed: pl.Expr) -> None:
    """The rest are written under a new name before the file goes."""
    counts = [(len(frame.filter(doomed)), len(frame)) for frame in row_groups(path)]
    going, present = (sum(column) for column in zip(*counts, strict=True))
    if 0 < going < present:
        write_part_file(path.parent, (frame.remove(doomed) for frame in row_groups(path)))
    if going:
        path.unlink(missing_ok=True)


def _part_rows(parts: Parts) -> pl.DataFrame:
    tracks = pl.DataFrame(parts.tracks, schema=dict.fromkeys(Track._fields, pl.String), orient="row")[parts.track]
    state = pl.Series(parts.states).cast(pl.List(pl.Float64))
    return tracks.with_columns(series=parts.series, start=parts.start, stop=parts.stop, state=state)


def _parts(frame: pl.DataFrame) -> Parts:
    tracks = frame.select(Track._fields).unique(maintain_order=True).with_row_index("track")
    track: Integers = frame.join(tracks, on=Track._fields, maintain_order="left")["track"].cast(pl.Int64).to_numpy()
    states = frame["state"].list.to_array(moments.WIDTH).to_numpy(writable=True).reshape(-1, moments.WIDTH)
    series, start, stop = (frame[name].to_numpy(writable=True) for name in ("series", "start", "stop"))
    return Parts(series, track, start, stop, states, [Track(*row) for row in tracks.drop("track").rows()])


def _kept_rows(kept: Sequence[KeptBlock]) -> pl.DataFrame:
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
