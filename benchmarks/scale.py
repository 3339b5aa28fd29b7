"""Scale"""

import json

from benchmarks.timing import Row, command, duration, scratch

ONE_CELL = {
    "model": "missing",
    "design": {"rho": 0.5, "n_xy": 25, "n_x": 50},
    "estimators": ["pearson", "anderson"],
    "baseline": "pearson",
}


def many_cells(count):
    sizes = list(range(10, 10 + count // 1000))
    design = {"rho": [step / 50 for step in range(50)], "n_xy": sizes, "n_x": list(range(20))}
    return ONE_CELL | {"design": design, "replicates": 1000}


def measured(work, spec):
    with scratch() as folder:
        (folder / "spec.yaml").write_text(json.dumps(spec))
        usage = command("run", folder / "spec.yaml", "--out", folder / "out", "--no-figures", watch=True)
        files = [path for path in (folder / "out").rglob("*") if path.is_file()]
        disk = sum(path.stat().st_size for path in files) / 1e6
    return Row(
        work, f"{duration(usage.seconds)}, {usage.megabytes:.0f} MB of memory, {len(files)} files of {disk:,.0f} MB"
    )


def rows():
    for replicates in (10**8, 10**9):
        yield measured(f"{replicates:,} replicates", ONE_CELL | {"replicates": replicates})
    for cells in (10_000, 100_000):
        yield measured(f"{cells:,} cells of 1,000 replicates", many_cells(cells))
    for replicates in (5 * 10**6, 5 * 10**7):
        yield measured(
            f"{2 * replicates:,} kept estimates", ONE_CELL | {"replicates": replicates, "keep_replicates": True}
        )
