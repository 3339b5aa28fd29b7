"""The table of failures, losses and warnings: how often each reason occurs, and a replicate that has it."""

import numpy as np
import polars as pl

from rhosim.engine.measures import moments
from rhosim.engine.measures.tally import BETWEEN_REASONS
from rhosim.engine.measures.totals import Totals
from rhosim.engine.measures.tracks import ANY_ESTIMAND, Kind, Track
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.outcomes import NO_TRUTH, NOT_RETURNED

_ROW = ["series", "estimand"]
_COLUMNS = [*_ROW, "kind", "reason", "replicates", "first"]


def failure_table(study: Study, totals: Totals) -> pl.DataFrame:
    """`estimand` is null for a trouble that hits each of several."""
    notes = _notes(totals)
    failed = (totals.replicates - totals.successes).astype(np.int64)
    troubled = np.isin(totals.series, np.append(notes["series"].to_numpy(), totals.series[failed > 0]))
    estimands = pl.Series(totals.estimands).gather(totals.estimand[troubled])
    rows = pl.DataFrame({"series": totals.series[troubled], "estimand": estimands, "failed": failed[troubled]})
    found = notes.filter(pl.col("kind") != Kind.SUCCESS.value), _not_given(notes), _not_returned(notes, rows)
    frame = pl.concat(part.select(_COLUMNS) for part in found)
    sole = rows.filter(pl.col("series").is_unique()).select("series", sole="estimand")
    estimand = pl.col("estimand").replace(ANY_ESTIMAND, None).fill_null(pl.col("sole"))
    frame = frame.join(sole, on="series", how="left").with_columns(estimand, status="kind")
    keys = [*_ROW, "status", "reason"]
    frame = frame.group_by(keys).agg(pl.col("replicates").sum(), replicate=pl.col("first").min()).sort(keys)
    return study.series_frame(frame["series"].to_numpy()).hstack(frame.drop("series"))


def _notes(totals: Totals) -> pl.DataFrame:
    """An estimand that never has a truth has not lost it."""
    has_truth = totals.count(Kind.ESTIMATE, Kind.ERROR, Kind.TRUTH, Kind.TRUTH_EXPECTED) > 0
    of_truth = np.array([track.reason == NO_TRUTH for track in totals.parts.tracks], dtype=bool)[totals.parts.track]
    is_idle = of_truth & ~np.append(has_truth, False)[totals.row_of_part]
    parts = totals.parts.take(totals.of_kind(Kind.FAILURE, Kind.LOST, Kind.WARNING, Kind.SUCCESS) & ~is_idle)
    tracks = pl.DataFrame(parts.tracks, schema=dict.fromkeys(Track._fields, pl.String), orient="row")[parts.track]
    slots = {"replicates": moments.COUNT, "first": moments.LOWEST, "last": moments.HIGHEST}
    numbers = (pl.Series(name, parts.states[:, slot].astype(np.int64)) for name, slot in slots.items())
    return tracks.with_columns(pl.Series("series", parts.series), *numbers)


def _not_given(notes: pl.DataFrame) -> pl.DataFrame:
    """Successes that lack a field which others of the series have."""
    successes = notes.filter(kind=Kind.SUCCESS.value).with_columns(of_all=pl.len().over(_ROW))
    lacking = successes.with_columns(pl.col("reason").str.split(BETWEEN_REASONS)).explode("reason")
    lacking = lacking.filter(pl.col("reason") != "", pl.len().over(*_ROW, "reason") < pl.col("of_all"))
    return lacking.with_columns(kind=pl.lit(Kind.LOST.value))


def _not_returned(notes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A block in which an estimand never occurs cannot note that, so its failures are those left unexplained."""
    failures = notes.filter(kind=Kind.FAILURE.value)
    of_all = failures.filter(estimand=ANY_ESTIMAND).group_by("series").agg(of_all=pl.col("replicates").sum())
    own = failures.group_by(_ROW).agg(own=pl.col("replicates").sum())
    answered = notes.filter(
        pl.col("kind").is_in([Kind.SUCCESS.value, Kind.FAILURE.value]), pl.col("estimand") != ANY_ESTIMAND
    )
    seen = answered.group_by(_ROW).agg(pl.col("first").min(), pl.col("last").max())
    ends = answered.group_by("series").agg(earliest=pl.col("first").min(), latest=pl.col("last").max())
    rows = rows.filter(pl.col("failed") > 0)
    for table, keys in ((of_all, ["series"]), (own, _ROW), (seen, _ROW), (ends, ["series"])):
        rows = rows.join(table, on=keys, how="left")
    example = pl.when(pl.col("earliest") < pl.col("first")).then("earliest")
    return rows.with_columns(
        kind=pl.lit(Kind.FAILURE.value),
        reason=pl.lit(NOT_RETURNED),
        replicates=pl.col("failed") - pl.col("of_all").fill_null(0) - pl.col("own").fill_null(0),
        first=example.when(pl.col("latest") > pl.col("last")).then("latest"),
    ).filter(pl.col("replicates") > 0)
