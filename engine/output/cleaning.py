"""`rhosim clean`: removing parts, and the record of the latest runs that says which are in use."""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import pyarrow as pa
import pydantic

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.files import TEMPORARY_SUFFIX, write_atomically
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.manifest import MANIFEST, read_manifest
from rhosim.engine.output.part_files import UNREADABLE, drop_rows, is_damage, part_files, row_groups
from rhosim.engine.spec.study import ONCE, Study

KEYS = ".keys.json"
_SECONDS_UNTIL_ABANDONED = 3600


class _Keys(pydantic.BaseModel):
    cells: list[str]
    estimators: list[str]
    input_files: dict[str, str] = {}


class _LatestRuns(pydantic.BaseModel):
    """Of the spec as written, and as changed by `--set`. `labels` names the estimators of all runs, by their keys."""

    spec: _Keys | None = None
    changed: _Keys | None = None
    labels: dict[str, str] = {}
    depends_on: dict[str, dict[str, str]] = {}  # by label, as of the latest run that had it


@dataclass
class Sweep:
    """What would go. `parts` has a row for each estimator: its `label`, and how many `cells` and `parts`."""

    doomed: pl.Expr
    parts: pl.DataFrame
    staying: int = 0
    files: list[Path] = field(default_factory=list)  # those that hold the parts
    rubbish: list[Path] = field(default_factory=list)  # damaged or abandoned files
    unread: list[Path] = field(default_factory=list)  # files that could not be read just now, and stay


def record_run(folder: Folder, study: Study) -> None:
    latest = _latest_runs(folder)
    estimators = [*study.estimator_keys, *study.fit_keys]
    keys = _Keys(cells=study.cell_keys, estimators=estimators, input_files=study.input_files.digests)
    setattr(latest, "changed" if study.spec.changed else "spec", keys)
    latest.labels |= dict(zip(estimators, study.labels * 2, strict=True))
    latest.depends_on |= dict(zip(study.labels, study.parts_depend_on, strict=True))
    write_atomically(folder.path / KEYS, latest.model_dump_json().encode())


def latest_dependencies(folder: Folder) -> dict[str, dict[str, str]]:
    return _latest_runs(folder).depends_on


@contextlib.contextmanager
def sweeping(path: Path, unused: bool = False, dry_run: bool = False) -> Iterator[Sweep]:
    """Yield what will go, and then remove it.

    By default that is only what no spec could use again. With `unused`, it is all but the parts of the latest runs.
    """
    folder = Folder(path)
    if read_manifest(path / MANIFEST) is None:
        raise InputError(f"{path} is not a results folder")
    try:
        with folder.locked():
            yield (sweep := _planned(folder, unused))
            for file in () if dry_run else sweep.rubbish:
                file.unlink(missing_ok=True)
            for file in () if dry_run else sweep.files:
                drop_rows(file, sweep.doomed)
    except (OSError, pa.ArrowException) as error:
        raise RunError(f"cannot clean {path}: {error}. No part that is in use was removed") from None


def _planned(folder: Folder, unused: bool) -> Sweep:
    manifest, latest = folder.manifest, _latest_runs(folder)
    runs = [keys for keys in (latest.spec, latest.changed) if keys]
    if unused and not runs:
        raise InputError(f"nothing says which parts of {folder.path} are in use: run its spec first")
    in_use = pl.any_horizontal(False, *map(_belonging_to, runs))
    doomed = ~in_use if unused else pl.col("estimator").str.starts_with(ONCE) & (~in_use | manifest.complete)
    sweep = Sweep(doomed, pl.DataFrame())
    found = [pl.DataFrame(schema={"estimator": pl.String, "cell": pl.String, "len": pl.UInt32})]
    for path in (path for path in part_files(folder.parts) if re.fullmatch("[0-9a-f]{32}", path.stem)):
        try:
            frame = pl.concat(group.select("estimator", "cell", doomed=doomed) for group in row_groups(path))
        except UNREADABLE as error:
            (sweep.rubbish if is_damage(error) and _is_damaged(path) else sweep.unread).append(path)
            continue
        sweep.staying += len(frame) - int(frame["doomed"].sum())
        if frame["doomed"].any():
            sweep.files.append(path)
            found.append(frame.filter("doomed").group_by("estimator", "cell").len())
    counts = pl.concat(found).group_by("estimator").agg(cells=pl.col("cell").n_unique(), parts=pl.col("len").sum())
    label = pl.col("estimator").replace_strict(latest.labels, default="(unknown)", return_dtype=pl.String)
    sweep.parts = counts.select(label.alias("label"), "cells", "parts").sort("label", "parts")
    for path in folder.path.rglob(f".*{TEMPORARY_SUFFIX}"):
        if time.time() - path.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
            sweep.rubbish.append(path)
    return sweep


def forget_parts(folder: Folder, study: Study) -> None:
    """For `--fresh`. What has made a user's steps stale may have done so in cells that the design now lacks."""
    keys, by_users = [*study.estimator_keys, *study.fit_keys], [*study.runs_users_code, *study.fits_by_users_code]
    of_users = [key for key, is_users in zip(keys, by_users, strict=True) if is_users]
    doomed = _among("estimator", of_users) | (_among("cell", study.cell_keys) & _among("estimator", keys))
    for path in part_files(folder.parts):
        try:
            drop_rows(path, doomed)
        except UNREADABLE as error:
            if not is_damage(error) and not isinstance(error, FileNotFoundError):
                raise


def _belonging_to(run: _Keys) -> pl.Expr:
    def is_current(stored: str) -> bool:
        return all(run.input_files.get(name, digest) == digest for name, digest in json.loads(stored or "{}").items())

    def are_current(stored: pl.Series) -> pl.Series:
        return stored.is_in([text for text in stored.unique() if is_current(text)])

    current = pl.col("input_files").map_batches(are_current, return_dtype=pl.Boolean)
    return _among("cell", run.cells) & _among("estimator", run.estimators) & current


def _among(column: str, keys: list[str]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(keys, dtype=pl.String).implode())


def _is_damaged(path: Path) -> bool:
    """A second reading, since a passing fault can look like damage."""
    try:
        list(map(len, row_groups(path)))
    except UNREADABLE as error:
        return is_damage(error)
    return False


def _latest_runs(folder: Folder) -> _LatestRuns:
    try:
        return _LatestRuns.model_validate_json((folder.path / KEYS).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return _LatestRuns()
