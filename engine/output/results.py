"""A finished results folder, as tables."""

import functools
import os
from pathlib import Path
from typing import Any

import polars as pl

from rhosim.engine.errors import InputError, UnfinishedError
from rhosim.engine.output.folder import PARTS
from rhosim.engine.output.manifest import MANIFEST, read_manifest


class Results:
    """The results of one study. `summary`, `contrasts`, `failures`, `times` and `replicates` are polars frames."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        manifest = read_manifest(folder / MANIFEST)
        if manifest is None and not (folder / PARTS).is_dir():
            cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise InputError(f"{folder} is not a results folder: {cause}")
        if manifest is None or not manifest.complete:
            raise UnfinishedError(
                f"the run in {folder} is unfinished; run its spec again, with the same --out, to finish it"
            )
        self.about = manifest
        # All are read now, before another run can replace them; but a table takes far more memory once it is parsed.
        timed = ["times"] if "times.parquet" in manifest.files else []
        self._stored = {name: self._read(name) for name in ("summary", "contrasts", "failures", *timed)}
        self.summary, self.failures = self._table("summary"), self._table("failures")

    @functools.cached_property
    def contrasts(self) -> pl.DataFrame:
        return self._table("contrasts")

    @functools.cached_property
    def times(self) -> pl.DataFrame:
        """The `seconds` that one replicate took, by cell and estimator. Format 1 has none."""
        if "times" in self._stored:
            return self._table("times")
        return self.summary.select(*self.columns, "estimator", seconds=pl.lit(None, pl.Float64)).clear()

    @property
    def manifest(self) -> dict[str, Any]:
        """`about`, as plain data."""
        return self.about.model_dump()

    @property
    def name(self) -> str:
        return self.about.name

    @property
    def spec(self) -> dict[str, Any]:
        return dict(self.about.spec)

    @property
    def columns(self) -> list[str]:
        """The design's columns."""
        return list(self.about.columns)

    @property
    def factors(self) -> list[str]:
        """The factors that have more than one level."""
        return list(self.about.factors)

    @property
    def estimators(self) -> list[str]:
        return list(self.about.estimators)

    @functools.cached_property
    def replicates(self) -> pl.DataFrame:
        """Every kept replicate, in the summary's order. `scan_replicates` suits more than memory holds."""
        keys = [*self.columns, "estimator", "estimand"]
        order = self.summary.lazy().select(keys).with_row_index("_row")
        joined = self.scan_replicates().join(order, on=keys, nulls_equal=True)
        return joined.sort("_row", "replicate").drop("_row").collect()

    def scan_replicates(self) -> pl.LazyFrame:
        names = [name for name in self.about.files if name.startswith("replicates/")]
        if not names:
            raise InputError(f"{self.folder} holds no replicates; run the study with `keep_replicates: true`")
        now = read_manifest(self.folder / MANIFEST)
        if not now or (now.fingerprint, now.input_files) != (self.about.fingerprint, self.about.input_files):
            raise InputError(f"another run has replaced the results in {self.folder}; load them again")
        return pl.scan_parquet([self.folder / name for name in names], glob=False, hive_partitioning=False)

    def _read(self, name: str) -> bytes:
        try:
            return (self.folder / f"{name}.parquet").read_bytes()
        except OSError:
            raise self._damaged(name) from None

    def _table(self, name: str) -> pl.DataFrame:
        try:
            table = pl.read_parquet(self._stored[name])
        except OSError, pl.exceptions.PolarsError:
            raise self._damaged(name) from None
        del self._stored[name]
        return table

    def _damaged(self, name: str) -> InputError:
        path = self.folder / f"{name}.parquet"
        return InputError(f"{path} is missing or damaged; run the spec again to write it from its parts")

    def __repr__(self) -> str:
        return f"<Results of {self.name} in {self.folder}: {self.about.cells:,} cells>"


def load(folder: str | os.PathLike[str]) -> Results:
    """Open a results folder. Raises UnfinishedError if its run has not finished."""
    return Results(Path(folder))
