"""The Anderson grid"""

from threadpoolctl import threadpool_limits

from benchmarks import numpy_grid
from benchmarks.timing import Row, command, cpu_seconds, duration, marginal, run_command, scratch


def numpy_seconds(blocks=6):
    with threadpool_limits(1):
        return cpu_seconds(lambda: numpy_grid.grid(blocks)) / (len(numpy_grid.CELLS) * blocks * numpy_grid.SIZE)


def against_numpy():
    turns = [
        (
            numpy_seconds(),
            marginal("anderson_grid", 2_000_000, 1),
            marginal("anderson_grid", 400_000, 1, common_draws=[]),
        )
        for _ in range(3)
    ]
    numpy, bundled, independent = map(min, zip(*turns, strict=True))
    yield Row("NumPy, a cell's replicate", duration(numpy))
    for work, ours, times in (("the bundled spec", bundled, 8), ("without common draws", independent, 2)):
        yield Row(work, f"{duration(ours)}, {numpy / ours:.1f} × NumPy", f"{times} ×", numpy / ours >= times)


def rows():
    yield from against_numpy()
    one, two = (
        run_command("anderson_grid", "--no-figures", "--replicates", "4e7", "--jobs", jobs).seconds for jobs in (1, 2)
    )
    yield Row("two workers against one, 4e7 replicates", f"{one / two:.2f} ×", "1.8 ×", one / two >= 1.8)
    warm = min(run_command("anderson_grid", "--no-figures").seconds for _ in range(2))
    yield Row("`rhosim run anderson_grid --no-figures`", duration(warm))
    yield Row("the same with its figures and report", duration(run_command("anderson_grid").seconds))
    with scratch() as cache:
        compiling = run_command("anderson_grid", "--no-figures", cache=cache).seconds - warm
    yield Row("first compilation", duration(compiling), "20 s", compiling < 20)
    yield Row("`rhosim --help`", duration(min(command("--help").seconds for _ in range(3))))
    for replicates in ("1e6", "1e8"):
        peak = run_command("anderson_grid", "--replicates", replicates, watch=True).megabytes
        yield Row(f"largest process, {replicates} replicates", f"{peak:.0f} MB", "500 MB", peak < 500)
