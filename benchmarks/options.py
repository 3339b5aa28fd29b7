"""Covariates, contrasts and corrections on your own data, and further measures, on small and large inputs"""

import functools

import numpy as np
import polars as pl
from scipy import stats

import rhosim
from benchmarks.timing import Row, command, cpu_seconds, duration, marginal, scratch

CONTROLS = {"control": ["age", "site"]}


def people(rng, rows):
    age, site = rng.normal(50, 12, rows).round(), rng.integers(3, size=rows)
    x, y = (rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], rows).T + (age - 50) / 20 + site / 4).round(4)
    return pl.DataFrame({"x": x, "y": y, "age": age, "site": np.array(["east", "west", "north"])[site]})


def with_gaps(rng, rows):
    kept = {name: pl.when(pl.Series(rng.random(rows) > 0.15)).then(name) for name in ("x", "y", "age")}
    return people(rng, rows).with_columns(**kept)


def with_limits(rng, rows):
    written = (pl.when(pl.col(name) < -0.3).then(pl.lit("<-0.3")).otherwise(name).alias(name) for name in "xy")
    return people(rng, rows).with_columns(written)


def with_answers(rng, rows):
    return people(rng, rows).with_columns(pl.col("x", "y").round().clip(-2, 2))


def stroop(rng, rows):
    subject, measure, is_hard = rng.integers(rows // 100, size=rows), *rng.integers(2, size=(2, rows))
    effects = rng.multivariate_normal([60, 60], [[900, 500], [500, 900]], rows // 100)
    value = rng.normal(600 + is_hard * effects[subject, measure], 80 + 30 * is_hard).round()
    condition = np.array(["easy", "hard"])[is_hard]
    return pl.DataFrame({"subject": subject, "measure": measure, "condition": condition, "value": value})


def studies(rng, rows):
    study = np.sort(rng.integers(rows // 2, size=rows))
    n = rng.integers(40, 400, rows)[study]
    frame = pl.DataFrame({"study": study, "n": n, "r": np.tanh(rng.normal(0.2, n**-0.5)).round(3)})
    artefacts = {name: rng.uniform(0.7, 0.95, rows).round(2)[study] for name in ("ryy", "sd_ratio")}
    return frame.with_columns(**artefacts).with_columns(ryy=pl.when(pl.col("study") % 3 > 0).then("ryy"))


ANALYSES = [  # the kind, its options, its data, and the small and large numbers of rows
    ("missing", CONTROLS, with_gaps, 400, 200_000),
    ("missing", {"auxiliary": ["age", "site"]}, with_gaps, 400, 200_000),
    ("censored", CONTROLS, with_limits, 400, 200_000),
    ("ordinal", CONTROLS, with_answers, 400, 200_000),
    ("trials", {"condition": "condition", "contrast": ["hard", "easy"]}, stroop, 4000, 10**6),
    ("meta", {"ryy": "ryy", "sd_ratio": "sd_ratio"}, studies, 40, 200_000),
]


def analysis(kind, options, data, *sizes):
    words = []
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", value if isinstance(value, str) else ",".join(value)]
    times = []
    for size in sizes:
        frame = data(np.random.default_rng(size), size)
        in_python = cpu_seconds(functools.partial(getattr(rhosim.estimate, kind), frame, **options), 3)
        with scratch() as folder:
            frame.write_csv(folder / "data.csv")
            whole = min(command("estimate", kind, folder / "data.csv", *words).seconds for _ in range(2))
        times.append(f"{size:,} rows: {duration(in_python)} in Python, {duration(whole)} as a command")
    return Row(f"`{kind} {' '.join(words)}`", "; ".join(times))


def further_measures():
    spec = {"model": "missing", "design": {"rho": 0.3, "n_xy": 40, "n_x": 90}, "estimators": ["pearson", "anderson"]}
    asked = {"median_bias": None, "upper": {"use": "quantile", "p": 0.9}}
    kept, measured = (marginal(spec | more, 2_000_000, keep_replicates=True) for more in ({}, {"measures": asked}))
    return Row("a kept replicate with a median and a quantile", f"{duration(measured)}; {duration(kept)} without them")


def correlated():
    rng, margins = np.random.default_rng(1), [stats.gamma(3), rhosim.shaped(1, 2), rhosim.categories([0.2, 0.5, 0.3])]
    calls = (functools.partial(rhosim.correlated, rng, rows, 0.35, margins) for rows in (50, 10**6))
    times = (duration(cpu_seconds(call, 4)) for call in calls)
    return Row("`rhosim.correlated`, three margins, 50 and a million rows", " and ".join(times))


def rows():
    for case in ANALYSES:
        yield analysis(*case)
    yield further_measures()
    yield correlated()
