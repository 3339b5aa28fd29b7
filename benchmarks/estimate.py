"""`rhosim estimate`, from the shell"""

import time

import numpy as np
import polars as pl

import rhosim
from benchmarks.timing import Row, command, duration, r_seconds, scratch


def censored_columns(rng, names, rows):
    shared = rng.normal(size=rows)
    frame = pl.DataFrame({name: (shared + rng.normal(size=rows)).round(6) for name in names})
    return frame.select(
        pl.when(pl.col(name) < -0.5).then(pl.lit("<-0.5")).otherwise(pl.col(name).cast(str)).alias(name)
        for name in names
    )


def data(kind, rows):
    rng = np.random.default_rng(rows)
    if kind == "censored":
        return censored_columns(rng, "xy", rows)
    if kind == "meta":
        n = rng.integers(20, 400, rows)
        return pl.DataFrame({"r": np.tanh(rng.normal(0.3, (0.01 + 1 / n) ** 0.5)).round(4), "n": n})
    subject, measure = rng.integers(0, rows // 20, rows), rng.integers(0, 2, rows)
    if kind == "trials":
        true = rng.normal(size=(rows // 20, 2)).cumsum(axis=1)
        return pl.DataFrame(
            {"subject": subject, "measure": measure, "value": rng.normal(true[subject, measure], 3).round(6)}
        )
    x, y = rng.normal(size=(2, rows)).cumsum(axis=0).round(6)
    return pl.DataFrame({"x": x, "y": np.where(measure, y, np.nan)}).fill_nan(None)


def long_file(rows):
    wide = data("censored", rows // 2).with_row_index("well")
    long = wide.unpivot(index="well", variable_name="analyte", value_name="result")
    return long.with_columns(pl.col("result").str.replace("<(.*)", "$1 U"), unit=pl.lit("ug/L"))


def timed(work, frame, most, kind, *options):
    with scratch() as folder:
        frame.write_csv(folder / "data.csv")
        seconds = min(command("estimate", kind, folder / "data.csv", *options).seconds for _ in range(3))
    return Row(work, duration(seconds), f"{most} s" if most else "", seconds < most if most else None)


def polychorics():
    """Wall time in process, with intervals, beside lavaan without them."""
    rng = np.random.default_rng(25)
    latent = rng.normal(size=(2500, 1)) * rng.uniform(-1, 1, 25) + rng.normal(size=(2500, 25))
    frame = pl.DataFrame(np.digitize(latent + rng.normal(0, 0.5, 25), [-1.6, -0.7, 0, 0.6, 1.5]))
    times = []
    for _ in range(4):
        began = time.perf_counter()
        rhosim.estimate.ordinal(frame, columns=frame.columns)
        times.append(time.perf_counter() - began)
    with scratch() as folder:
        frame.write_csv(folder / "items.csv")
        theirs = r_seconds("lavcor.R", folder / "items.csv")
    peer = f"{min(times) / theirs:.2f} of lavCor's {duration(theirs)}" if theirs else "lavaan is not installed"
    return Row(
        "`ordinal`, 25 items × 2,500", f"{duration(min(times))}, {peer}", "0.2", theirs and min(times) <= theirs / 5
    )


def rows():
    yield polychorics()
    for kind in ("missing", "censored", "trials", "meta"):
        yield timed(f"`{kind}`, 200 rows", data(kind, 200), 1.5, kind)
        yield timed(f"`{kind}`, a million rows", data(kind, 10**6), 3, kind)
    long = ("--name", "analyte", "--value", "result", "--id", "well", "--where", "well > 10")
    yield timed("`censored`, a long file of a million rows", long_file(10**6), 3, "censored", *long)
    by_site = data("missing", 10**6).with_columns(site=pl.int_range(10**6) % 100)
    yield timed("`missing`, a million rows in 100 groups", by_site, 3, "missing", "--by", "site")
    yield timed("`censored`, four million rows", data("censored", 4 * 10**6), None, "censored")
    names = [f"v{index}" for index in range(50)]
    matrix = censored_columns(np.random.default_rng(0), names, 1000)
    yield timed("`censored`, 50 columns × 1,000 rows", matrix, 3, "censored", "--columns", ",".join(names))
