"""Users' functions, for a replicate"""

import numpy as np

import rhosim
from benchmarks.timing import Row, cpu_seconds, duration, marginal


def draw(rng, mu: float):
    return {"x": mu + rng.standard_normal(20)}


def average(x):
    return x.sum() / 20


def draw_block(rng, size, mu: float):
    return {"x": mu + rng.standard_normal((size, 20))}


def average_block(x):
    return x.sum(axis=1) / 20


def in_the_engine(model, estimator, replicates, **form):
    functions = {"model": rhosim.model(truth="mu", **form)(model), "estimators": [rhosim.estimator(**form)(estimator)]}
    return marginal({"design": {"mu": 1.0}, **functions}, replicates)


def rows():
    rng = np.random.default_rng(0)
    bare = cpu_seconds(lambda: [average(**draw(rng, 1.0)) for _ in range(100_000)], 3) / 100_000
    plain = in_the_engine(draw, average, 200_000)
    yield Row("a model and an estimator in a bare loop", duration(bare))
    yield Row("what the engine adds to them", duration(plain - bare), "5 µs", plain - bare < 5e-6)
    yield Row("the same with `jit=True`, in all", duration(in_the_engine(draw, average, 1_000_000, jit=True)))
    yield Row(
        "the same in the block form, in all", duration(in_the_engine(draw_block, average_block, 2_000_000, block=True))
    )
