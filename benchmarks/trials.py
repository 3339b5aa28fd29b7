"""Measurement error, at 50 people and 10 trials"""

import numpy as np
import polars as pl

import rhosim
from benchmarks.timing import Row, cpu_seconds, duration, marginal, r_seconds, scratch, uncompiled
from rhosim.estimators.trials.data import effects_of, people_of, summary_of
from rhosim.estimators.trials.reml import reml
from rhosim.experiments.methods import trials
from rhosim.experiments.papers.haines import sample as haines_sample

LME4_ELSEWHERE, BRMS_ELSEWHERE = 0.017, 15.0  # seconds, on another machine


def replicate_seconds(replicates, estimator, subjects=50, per_person=10):
    design = {"rho": 0.7, "subjects": subjects, "trials": per_person}
    return marginal({"model": "trials", "design": design, "estimators": estimator}, replicates)


def posterior_seconds(calls=1):
    summary = haines_sample.sample().summary[None]
    return cpu_seconds(lambda: trials.bayes(summary.repeat(calls, 0), 0.95, "common", "smoothed_mode", 10.0), 2) / calls


def fits_to_rows(model, share_kept):
    """Our seconds and lme4's from the same rows to the estimate, with people and measures already numbered."""
    spec = {"model": model, "design": {"rho": 0.7, "subjects": 50, "trials": 10}, "estimators": ["pearson"]}
    frames = [pl.DataFrame(dict(rhosim.replay(spec, "", replicate).data)) for replicate in range(1, 11)]
    frames = [frame.filter(np.random.default_rng(1).random(len(frame)) < share_kept) for frame in frames]
    sets = [
        [
            (frame["subject"] - 1).to_numpy(writable=True),
            (frame["measure"] - 1).to_numpy(writable=True),
            *([(frame["contrast_sign"] > 0).to_numpy(writable=True)] if model == "contrasts" else []),
            frame["value"].to_numpy(writable=True),
        ]
        for frame in frames
    ]
    people, common = (effects_of, False) if model == "contrasts" else (people_of, True)  # the default is the slower
    ours = cpu_seconds(lambda: [reml(summary_of(people(*rows))[None], common, 0.0) for rows in 500 * sets], 4)
    with scratch() as folder:
        pl.concat(frame.with_columns(set=k) for k, frame in enumerate(frames)).write_csv(folder / "rows.csv")
        return ours / (500 * len(sets)), r_seconds("lme4.R", folder / "rows.csv")


def rows():
    fits = {
        "REML from rows": fits_to_rows("trials", 1),
        "REML from rows, a fifth of them missing": fits_to_rows("trials", 0.8),
        "REML of two effects from rows": fits_to_rows("contrasts", 1),
        "REML of two effects from rows, a fifth of them missing": fits_to_rows("contrasts", 0.8),
    }
    for work, (ours, theirs) in fits.items():
        if theirs is None:
            yield Row(work, duration(ours))
        else:
            target = ("1,000 ×", theirs / ours >= 1000) if "effects" in work else ()
            yield Row(work, f"{duration(ours)}, {theirs / ours:,.0f} × lme4's {duration(theirs)}", *target)
    _, measured = fits["REML from rows"]
    lme4 = (
        measured or LME4_ELSEWHERE,
        f"lme4's {duration(measured or LME4_ELSEWHERE)}{'' if measured else ' on another machine'}",
    )
    brms = BRMS_ELSEWHERE, "brms's 15 s on another machine"
    cases = {
        "a simulated replicate of REML, from drawn statistics": (
            4_000_000,
            {"reml": {"residuals": "common", "interval": "none"}},
            lme4,
            100_000,
        ),
        "the same with its interval": (100_000, {"reml": {"residuals": "common"}}, lme4, 1000),
        "the posterior with the post's settings": (
            4000,
            {"bayes": {"residuals": "common", "prior_sd": 10, "point": "smoothed_mode"}},
            brms,
            30_000,
        ),
        "the posterior with the defaults": (2000, {"bayes": None}, brms, 30_000),
    }
    for work, (replicates, estimator, (seconds, peer), times) in cases.items():
        ours = replicate_seconds(replicates, estimator)
        yield Row(work, f"{duration(ours)}, {seconds / ours:,.0f} × {peer}", f"{times:,} ×", seconds / ours >= times)
    plain = uncompiled("trials", "posterior_seconds()")
    yield Row(
        "the post's posterior, not compiled", f"{duration(plain)}, {plain / posterior_seconds(500):,.0f} × as long"
    )
    growth = replicate_seconds(2000, ["reml", "bayes"], 100_000, 1000) / replicate_seconds(2000, ["reml", "bayes"])
    yield Row("100,000 people with 1,000 trials, against those", f"{growth:.2f} ×", "no growth", growth < 1.2)
