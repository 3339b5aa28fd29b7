"""The files under `parts/`. Each is written once, whole, under a new name, so that many runs can share a folder.

A row is a part: its `cell` and `estimator` keys, its track, its range, its `state`, and the `input_files` that it
depends on. Replicates that are kept as fits are rows of that kind, and have no parts. `seconds` is for one replicate.
"""

import contextlib
import errno
import json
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
from rhosim.engine.measures.fits import Fits
from rhosim.engine.measures.parts import Parts, concatenate
from rhosim.engine.measures.stretches import NOTHING, Stretches
from rhosim.engine.measures.times import Times
from rhosim.engine.measures.tracks import Track
from rhosim.engine.output.fit_rows import FITS, fits_in, rows_of
from rhosim.engine.spec.study import Study
from rhosim.estimators.jit import Integers

SECONDS_BETWEEN_WRITES = 2.0
_SECONDS_OF_FITS = 1.0  # the same for users' steps, whose tasks may be under way for as long again
_FIT_COLUMNS = ("layout", "numbers")
UNREADABLE = (OSError, ValueError, pa.ArrowException, pl.exceptions.PolarsError)
_REPETITIVE_COLUMNS = ("cell", "estimator", "input_files", *Track._fields, "start", "stop")
_MOST_WAITING_BYTES = 24_000_000
_BYTES_OF_A_FIT = 24
_COPIES_OF_A_STATE = 6  # that writing makes, with its keys
_FILES_TO_JOIN, _LARGEST_JOINED_BYTES = 16, 1_000_000_000


class PartFiles:
    """A study's view of the folder. `damaged` lists the files that could not be read.

    After `read`, `with_fits` has the replicates that are stored as fits, and `overtime` those to be tried again.
    """

    def __init__(self, folder: Path, study: Study) -> None:
        self.folder, self._study = folder, study
        self.damaged: list[Path] = []
        self.with_fits = self.overtime = NOTHING
        self.changed_files: set[str] = set()
        self.times = Times(len(study.series))
        self._cells = pl.Series(study.cell_keys, dtype=pl.String)
        self._estimators = pl.Series([*study.estimator_keys, *study.fit_keys], dtype=pl.String)
        self._waiting: list[Parts] = []
        self._waiting_fits: list[Fits] = []
        self._waiting_bytes = 0
        self._written_at = time.monotonic()
        self._tiers: dict[int, list[Path]] = {}
        self._stale: dict[str, list[int]] = {}

    def read(self) -> Iterator[Parts]:
        """The stored parts of this study."""
        of_fits = []
        for path in part_files(self.folder):
            try:
                # All columns are read, so that damage anywhere in a file is found before its parts are trusted.
                frame = pl.concat(self._own_rows(group).drop(_FIT_COLUMNS, strict=False) for group in row_groups(path))
            except FileNotFoundError:  # another run has just joined it to others
                continue
            except UNREADABLE:
                self.damaged.append(path)
                continue
            if frame.is_empty():
                continue
            for stored in filter(None, frame["input_files"].unique()):
                self._study.input_files.adopt(json.loads(stored))
            counts = (frame["stop"] - frame["start"]).to_numpy()
            self.times.add(frame["series"].to_numpy(), frame["seconds"].to_numpy() * counts, counts)
            of_fits.append(frame.filter(kind=FITS).select("series", "start", "stop", holds=self._holds()))
            yield _parts(frame.filter(pl.col("kind") != FITS))
        if of_fits:
            rows = pl.concat(of_fits)
            self.with_fits = _stretches(rows.filter("holds")) | NOTHING
            self.overtime = _stretches(rows.remove("holds")) - self.with_fits

    def fits(self, wanted: Stretches) -> Iterator[Fits]:
        """Those that are stored of some replicates, with any that share a row with them."""
        self.flush()
        seen = set(self.damaged)
        ends = pl.DataFrame(vars(wanted)).group_by("series").agg(first=pl.col("start").min(), end=pl.col("stop").max())
        while paths := [path for path in part_files(self.folder) if path not in seen]:  # other runs join theirs
            seen.update(paths)
            for path in paths:
                with contextlib.suppress(*UNREADABLE):
                    for group in row_groups(path, lambda keys: len(self._fits_among(keys, ends)) > 0):
                        yield from fits_in(self._fits_among(group, ends))

    def add(self, parts: Parts, fits: Sequence[Fits], seconds: float) -> None:
        """`seconds` is what they took."""
        self._waiting.append(parts)
        self._waiting_fits += fits
        self._waiting_bytes += _COPIES_OF_A_STATE * parts.states.nbytes
        self._waiting_bytes += _BYTES_OF_A_FIT * sum(len(one.replicates) * len(one.output.estimates) for one in fits)
        patience = _SECONDS_OF_FITS if self._study.program.has_users_steps else SECONDS_BETWEEN_WRITES
        is_due = time.monotonic() - self._written_at > patience or (fits and seconds > 1.2 * _SECONDS_OF_FITS)
        if is_due or self._waiting_bytes > _MOST_WAITING_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            frames = [_part_rows(concatenate(self._waiting)), rows_of(self._waiting_fits)]
            frame = self._with_keys(pl.concat(frames, how="diagonal"))
            path = write_part_file(self.folder, iter([frame]))
            self.with_fits |= Stretches.of((one.series, one.replicates) for one in self._waiting_fits)
            self._waiting, self._waiting_fits, self._waiting_bytes = [], [], 0
            self._join(0, path)
        self._written_at = time.monotonic()

    def _holds(self) -> pl.Expr:
        """Whether fits stand under this study's time limit."""
        return (pl.col("time_limit") == 0) | (pl.col("time_limit") >= (self._study.program.time_limit or np.inf))

    def _fits_among(self, frame: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
        if not (frame["kind"] == FITS).any():
            return frame.clear()
        frame = self._own_rows(frame.filter(self._holds(), kind=FITS)).join(ends, on="series")
        return frame.filter(pl.col("start") < pl.col("end"), pl.col("stop") > pl.col("first"))

    def _own_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows of this study that are not stale, with their `series` in place of their keys."""
        numbered = (
            pl.col(name).replace_strict(keys, pl.int_range(len(keys), eager=True), default=None)
            for name, keys in (("cell", self._cells), ("estimator", self._estimators))
        )
        frame = frame.with_columns(numbered).drop_nulls(["cell", "estimator"])
        for stored in filter(None, frame["input_files"].unique()):
            if stored not in self._stale:
                self._stale[stored] = self._find_stale(stored)
            if stale := self._stale[stored]:
                whose = pl.col("cell") * len(self._estimators) + pl.col("estimator")
                frame = frame.remove((pl.col("input_files") == stored) & whose.is_in(stale))
        index = self._study.series
        series = index.of(frame["cell"].to_numpy(), frame["estimator"].to_numpy() % index.estimators)
        return frame.drop("cell", "estimator").with_columns(series=pl.Series(series, dtype=pl.Int64))

    def _with_keys(self, frame: pl.DataFrame) -> pl.DataFrame:
        study, series, is_fits = self._study, frame["series"].to_numpy(), (frame["kind"] == FITS).to_numpy()
        stored = study.input_files.as_text()
        self._stale[stored] = []  # though a step may yet remove a file that it has named
        of_users = [*study.runs_users_code, *study.fits_by_users_code]
        inputs = pl.Series([stored if is_users else "" for is_users in of_users], dtype=pl.String)
        key = study.series.estimator(series) + is_fits * study.series.estimators
        return frame.drop("series").with_columns(
            cell=self._cells.gather(study.series.cell(series)),
            estimator=self._estimators.gather(key),
            input_files=inputs.gather(key),
            seconds=self.times.each(series),
        )

    def _find_stale(self, stored_text: str) -> list[int]:
        """The pairs of a cell and a key, numbered, whose rows cannot be used if they had these input files."""
        study, stored, keys = self._study, json.loads(stored_text), len(self._estimators)
        if changed := study.input_files.changed_since(stored):
            self.changed_files.update(changed)
            return list(range(len(study.design) * keys))
        if not (new := study.input_files.new_since(stored)):
            return []
        count = study.series.estimators
        texts = [study.texts_behind(key % count, with_baseline=key < count) for key in range(keys)]
        return [
            cell * keys + key
            for cell in range(len(study.design))
            for key in range(keys)
            if study.input_files.names_any(new, [*study.design.parameters(cell).values(), *texts[key]])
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


def row_groups(path: Path, is_wanted: Callable[[pl.DataFrame], bool] | None = None) -> Iterator[pl.DataFrame]:
    """`is_wanted` is shown each without its large columns."""
    with path.open("rb") as source:
        file = pq.ParquetFile(source, page_checksum_verification=True)
        keys = [name for name in file.schema_arrow.names if name not in ("state", *_FIT_COLUMNS)]
        for group in range(file.num_row_groups):
            if is_wanted is None or is_wanted(pl.DataFrame(file.read_row_group(group, keys, use_threads=False))):
                frame = pl.DataFrame(file.read_row_group(group, use_threads=False))
                yield (
                    frame if "input_files" in frame.columns else frame.with_columns(input_files=pl.lit(""))
                )  # format 1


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


def _stretches(frame: pl.DataFrame) -> Stretches:
    return Stretches(*(frame[name].to_numpy() for name in ("series", "start", "stop")))
