"""Fits as rows of a file under `parts/`: all their arrays end to end, and a JSON text that says what each is."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from rhosim.engine.measures.fits import Fits
from rhosim.engine.steps.outputs import Estimate, Estimates, Output
from rhosim.estimators.jit import Floats, Integers

FITS = "fits"  # their kind
_TYPES = dict.fromkeys(("series", "start", "stop"), pl.Int64()) | {
    "time_limit": pl.Float64(),
    "kind": pl.String(),
    "layout": pl.String(),
}


def rows_of(fits: Sequence[Fits]) -> pl.DataFrame:
    arrays: list[np.ndarray] = [np.empty(0)]
    layouts, ends = [], [0]
    for one in fits:
        before = len(arrays)
        layouts.append(json.dumps(_layout(one, arrays)))
        ends.append(ends[-1] + sum(map(len, arrays[before:])))
    numbers = pa.LargeListArray.from_arrays(pl.Series(ends).to_arrow(), pl.Series(np.concatenate(arrays)).to_arrow())
    return pl.DataFrame(
        {
            "kind": [FITS] * len(fits),
            "series": [one.series for one in fits],
            "start": [one.replicates.start for one in fits],
            "stop": [one.replicates.stop for one in fits],
            "time_limit": [float(one.time_limit) for one in fits],
            "layout": layouts,
            "numbers": pl.Series(numbers),
        },
        schema_overrides=_TYPES,
    )


def _layout(fits: Fits, arrays: list[np.ndarray]) -> dict[str, Any]:
    def stored(values: Any) -> int | None:
        """Its length."""
        if values is not None:
            arrays.append(np.asarray(values, float))
            return len(values)
        return None

    def coded(texts: Sequence[str]) -> list[str]:
        kinds = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        stored(list(map(kinds.get, texts)))
        return list(kinds)

    def notes(pairs: Sequence[tuple[int, str]]) -> list[object]:
        return [stored([replicate for replicate, _ in pairs]), coded([text for _, text in pairs])]

    estimates = [
        [
            estimand,
            stored(None if len(replicates) == len(fits.replicates) else replicates),
            list(map(stored, fields[:-1])),
            None if fields.status is None else coded(fields.status.tolist()),
        ]
        for replicates, estimand, fields in fits.output.estimates
    ]
    return {
        "estimates": estimates,
        "errors": notes(list(fits.output.errors.items())),
        "warnings": notes(fits.output.warnings),
        "truths": {name: truth if isinstance(truth, float) else [stored(truth)] for name, truth in fits.truths.items()},
    }


def fits_in(frame: pl.DataFrame) -> Iterator[Fits]:
    lengths = frame["numbers"].list.len().to_numpy().astype(np.int64)
    numbers = frame["numbers"].filter(lengths > 0).list.explode().to_numpy(writable=True)
    rows = frame.select("series", "start", "stop", "time_limit", "layout").rows()
    for (series, start, stop, time_limit, layout), end, length in zip(rows, lengths.cumsum(), lengths, strict=True):
        output, truths = _Reader(numbers[end - length : end]).read(json.loads(layout), range(start, stop))
        yield Fits(series, range(start, stop), output, truths, time_limit)


class _Reader:
    def __init__(self, numbers: Floats) -> None:
        self._rest = numbers

    def read(self, layout: dict[str, Any], whole: range) -> tuple[Output, dict[str, float | Floats]]:
        output = Output()
        for estimand, count, lengths, statuses in layout["estimates"]:
            replicates = np.arange(whole.start, whole.stop) if count is None else self._whole_numbers(count)
            fields = [None if length is None else self._next(length) for length in lengths]
            status = None if statuses is None else self._texts(len(replicates), statuses)
            output.estimates.append(Estimates(replicates, estimand, Estimate._make([*fields, status])))
        output.errors, output.warnings = dict(self._notes(*layout["errors"])), self._notes(*layout["warnings"])
        truths = layout["truths"].items()
        return output, {name: self._next(*truth) if isinstance(truth, list) else truth for name, truth in truths}

    def _next(self, count: int) -> Floats:
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken

    def _whole_numbers(self, count: int) -> Integers:
        return self._next(count).astype(np.int64)

    def _texts(self, count: int, kinds: list[str]) -> np.ndarray:
        return np.array(kinds, dtype=object)[self._whole_numbers(count)]

    def _notes(self, count: int, kinds: list[str]) -> list[tuple[int, str]]:
        return list(zip(self._whole_numbers(count).tolist(), self._texts(count, kinds), strict=True)) if count else []
