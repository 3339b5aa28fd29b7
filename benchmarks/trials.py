"""Measurement error, at 50 people and 10 trials"""

from benchmarks.timing import Row, cpu_seconds, duration, marginal, r_seconds, uncompiled
from rhosim.experiments.methods import trials
from rhosim.experiments.papers.haines import sample as haines_sample

LME4_ELSEWHERE, BRMS_ELSEWHERE = 0.017, 15.0  # seconds, on another machine


def replicate_seconds(replicates, estimator, subjects=50, per_person=10):
    design = {"rho": 0.7, "subjects": subjects, "trials": per_person}
    return marginal({"model": "trials", "design": design, "estimators": estimator}, replicates)


def posterior_seconds():
    summary = haines_sample.sample().summary[None]
    return cpu_seconds(lambda: trials.bayes(summary, 0.95, "common", "smoothed_mode", 10.0), 2)


def rows():
    measured = r_seconds("lme4.R")
    lme4 = (
        measured or LME4_ELSEWHERE,
        f"lme4's {duration(measured or LME4_ELSEWHERE)}{'' if measured else ' on another machine'}",
    )
    brms = BRMS_ELSEWHERE, "brms's 15 s on another machine"
    cases = {
        "REML, with drawing and summarising": (
            4_000_000,
            {"reml": {"residuals": "common", "interval": "none"}},
            lme4,
            100_000,
        ),
        "REML with its interval": (100_000, {"reml": {"residuals": "common"}}, lme4, 1000),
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
    yield Row("the post's posterior, not compiled", f"{duration(plain)}, {plain / posterior_seconds():,.0f} × as long")
    growth = replicate_seconds(2000, ["reml", "bayes"], 100_000, 1000) / replicate_seconds(2000, ["reml", "bayes"])
    yield Row("100,000 people with 1,000 trials, against those", f"{growth:.2f} ×", "no growth", growth < 1.2)
