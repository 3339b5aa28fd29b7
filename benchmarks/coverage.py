"""The coverage of each recommended 95% interval, with its MCSE"""

import rhosim
from benchmarks.timing import Row, scratch

CASES = {
    "`missing`: `ml`, ρ 0 to .8, 100 with x only": (
        "missing",
        "ml",
        {"rho": [0, 0.4, 0.8], "n_x": 100},
        "n_xy",
        [15, 50, 200],
    ),
    "`censored`: `penalized`, ρ −.8 to .8, 40% censored": (
        "censored",
        "penalized",
        {"rho": [-0.8, 0, 0.8], "left_x": 0.4, "left_y": 0.4},
        "n",
        [25, 100, 400],
    ),
    "`trials`: `bayes`, ρ 0 to .8, reliability .53": (
        "trials",
        "bayes",
        {"rho": [0, 0.4, 0.8], "trials": 10},
        "subjects",
        [20, 50, 200],
    ),
    "`validity`: `empirical_bayes`, a known prior of .4 with SD .05 to .2, half hired": (
        "selection",
        "empirical_bayes",
        {"rho": 0.4, "rho_sd": [0.05, 0.1, 0.2], "selection_ratio": 0.5, "ryy": 0.75},
        "n",
        [50, 100, 400],
    ),
    "`meta`: `reml`, τ = .1": (
        "meta",
        "reml",
        {"rho": 0.3, "tau": 0.1, "n": 30, "n_largest": 300},
        "studies",
        [5, 20, 100],
    ),
}


def rows():
    for work, (model, estimator, design, size, sizes) in CASES.items():
        spec = {"model": model, "estimators": [estimator], "design": design | {size: sizes}, "replicates": 4000}
        with scratch() as out:
            summary = rhosim.run(spec, out, figures=False, progress=False).summary
        ranges = [
            f"{part['coverage_all'].min():.3f} to {part['coverage_all'].max():.3f} at {size} = {part[size][0]}"
            for part in summary.partition_by(size)
        ]
        yield Row(work, f"{'; '.join(ranges)} ({summary['coverage_all_mcse'].max():.3f})")
