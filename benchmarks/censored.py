"""Censored correlations"""

import numpy as np

import rhosim
from benchmarks.timing import Row, cpu_seconds, duration, marginal, r_seconds, uncompiled
from rhosim.experiments.methods.censored import censored_ml, fit_likelihood
from rhosim.experiments.models import censored

LAVA_ELSEWHERE = {200: 3.6, 500: 4.8}  # seconds, on another machine


def fit_seconds(rho, n, left_x, left_y, samples=100):
    """One fit with its three intervals, called from Python."""
    rng, data = np.random.default_rng(n), []
    for _ in range(samples):
        x, y = censored.draw_pairs(rng, rho, n)
        data.append((*censored.censor(x, left_x)[1:], *censored.censor(y, left_y)[1:]))

    def fit_all():
        for bounds in data:
            fit = fit_likelihood(*bounds)
            for interval in ("wald", "fisher", "profile"):
                censored_ml(*fit, 1.959964, interval)

    return cpu_seconds(fit_all, 5) / samples


def rows():
    typical = {}
    for n in (200, 500):
        lava, typical[n] = r_seconds("lava.R", n, 0.7, 0.5), fit_seconds(0.7, n, 0.5, 0.5)
        peer = f"lava's {duration(lava)}" if lava else f"lava's {LAVA_ELSEWHERE[n]} s on another machine"
        ratio = (lava or LAVA_ELSEWHERE[n]) / typical[n]
        yield Row(
            f"a fit with three intervals, 50/50, n = {n}",
            f"{duration(typical[n])}, {ratio:,.0f} × {peer}",
            "40,000 ×",
            ratio >= 40_000,
        )
    plain = uncompiled("censored", "fit_seconds(0.7, 200, 0.5, 0.5, 3)")
    yield Row("the fit at n = 200, not compiled", f"{duration(plain)}, {plain / typical[200]:,.0f} × as long")
    design = rhosim.check("censoring_grid").design
    cells = map(design.parameters, range(len(design)))
    worst = max(fit_seconds(c["rho"], c["n"], c["left_x"], c["left_y"], 30) / typical[c["n"]] for c in cells)
    yield Row("the slowest of the 80 cells, against those", f"{worst:.1f} ×", "5 ×", worst <= 5)
    growth = fit_seconds(0.7, 500_000, 0.5, 0.5, 2) / fit_seconds(0.7, 5000, 0.5, 0.5)
    yield Row("n = 500,000 against n = 5,000", f"{growth:.0f} ×", "about 100 ×", growth < 200)
    yield Row(
        "a whole replicate of `censoring_grid`", duration(marginal("censoring_grid", 500, 1, keep_replicates=False))
    )
