"""Every other estimator, command and function"""

import functools

import rhosim
from benchmarks.estimate import data
from benchmarks.timing import Row, command, cpu_seconds, duration, marginal, run_seconds, scratch
from rhosim.engine.steps.supply import Supply
from rhosim.experiments.catalogue import full_registry

SECONDS_A_RUN = 0.3


def designs(file):
    """A small and a large cell of each model."""
    for size in (30, 1000):
        yield (
            size,
            {
                "missing": {"rho": 0.45, "n_xy": size, "n_x": 2 * size},
                "resample": {"data": file, "x": "x", "y": "y", "n_xy": size, "n_x": 2 * size},
                "trait_recovery": {"n_xy": size, "n_x": 2 * size},
                "group_regression": {"fit": 0.6, "cnr": 0.2, "icc": 0.3, "n_xy": size, "trials": 80},
                "censored": {"rho": -0.45, "n": size, "left_x": 0.2, "right_y": 0.4},
                "meta": {"rho": 0.45, "tau": 0.1, "studies": 12, "n": size},
                "corrected_studies": {"rho": 0.45, "studies": 12, "n": size, "ryy": 0.8, "correlations": 2},
                "covariates": {"rho": 0.45, "n": size},
                "contrasts": {"rho": 0.45, "subjects": size, "trials": 12},
                "trials": {"rho": 0.45, "subjects": size, "trials": 12},
                "selection": {
                    "rho": 0.45,
                    "n": size,
                    "selection_ratio": 0.4,
                    "ryy": 0.8,
                    "rho_sd": 0.1,
                    "prior_studies": 5,
                },
            },
        )


def replicate_seconds(spec):
    block = rhosim.check(spec).program.block_size
    run_seconds(spec, 1)
    blocks = min(
        200, max(1, int(SECONDS_A_RUN / max(1e-4, run_seconds(spec, 2 * block) - run_seconds(spec, block)) / 10))
    )
    return marginal(spec, 10 * block * blocks if blocks > 1 else 2 * block, 1)


def estimators(folder):
    data("missing", 2000).write_csv(folder / "people.csv")
    cells = dict(designs(folder / "people.csv"))
    registry = full_registry()
    for name, model in registry.models.items():
        supply = Supply(model.drawn, model.arguments, registry.reductions)
        for step in (step for step in registry.estimators.values() if not supply.lacking(step)):
            specs = ({"model": name, "design": cell[name], "estimators": [step.name]} for cell in cells.values())
            yield Row(
                f"`{step.name}` on `{name}`, for 30 and 1,000 people",
                " and ".join(duration(replicate_seconds(s)) for s in specs),
            )


def commands(folder):
    out, cell = folder / "out", "rho=0.5,n_xy=25,n_x=100"
    command("run", "anderson_grid", "--out", out)
    words = {
        "list": [],
        "check": ["anderson_grid"],
        "run": ["anderson_grid", "--out", out, "--no-figures"],
        "show": [out],
        "plot": [out],
        "replay": [out, "--cell", cell, "--replicate", 999_999],
        "clean": [out],
        "new": [folder / "mine"],
        "estimate validity": ["--r", 0.2, "--n", 100],
        "plan budget": ["--budget", 30_000, "--rho", 0.6],
        "plan trials": [],
        "plan censored": ["--rho", 0.4, "--left-x", 0.4],
        "plan fit": ["--fit", 0.5, "--n", 20, "--trials", 50],
    }
    for name, arguments in words.items():
        seconds = min(command(*name.split(), *arguments).seconds for _ in range(1 if name == "new" else 2))
        yield Row(f"`rhosim {name}`{', with nothing missing' * (name == 'run')}", duration(seconds))
    yield Row("`rhosim.load`", duration(cpu_seconds(lambda: rhosim.load(out), 3)))
    yield Row("`rhosim.replay`", duration(cpu_seconds(lambda: rhosim.replay(out, cell, 999_999), 3)))


def own_data(folder):
    for kind in ("missing", "censored", "trials", "meta"):
        calls = (functools.partial(getattr(rhosim.estimate, kind), data(kind, rows)) for rows in (200, 10**6))
        yield Row(
            f"`rhosim.estimate.{kind}`, on 200 and a million rows",
            " and ".join(duration(cpu_seconds(call, 2)) for call in calls),
        )


def rows():
    with scratch() as folder:
        for part in (estimators, commands, own_data):
            yield from part(folder)
