"""Against release 0.1.0, in turns"""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.estimate import data
from benchmarks.scale import many_cells
from benchmarks.timing import Row, command, duration, environment, run_command, scratch

RELEASE = "705d1b2"
TURNS = 5


def install_release(folder):
    """From this repository's history. It runs on the libraries that are installed here."""
    source, repository = folder / "source.zip", Path(__file__).parents[1]
    subprocess.run(["git", "archive", "--prefix=rhosim/", "--output", source, RELEASE], cwd=repository, check=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", folder / "0.1.0", source], check=True
    )
    return folder / "0.1.0"


def compared(work, seconds, release, most, turns=TURNS):
    pairs = [(seconds(release), seconds(None)) for _ in range(turns)]
    theirs, ours = map(min, zip(*pairs, strict=True))
    return Row(
        work, f"{duration(ours)}, {ours / theirs:.2f} of {duration(theirs)}", f"{most:.2g}", ours / theirs <= most
    )


def independent_draws(package):
    """CPU seconds for a cell's replicate."""
    code = "from benchmarks.timing import marginal; print(marginal('anderson_grid', 600_000, 2, common_draws=[]))"
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment(package=package)))


def first_estimate(kind, rows, folder):
    data(kind, rows).write_csv(folder / f"{kind}.csv")

    def seconds(package):
        with scratch() as cache:
            return command("estimate", kind, folder / f"{kind}.csv", cache=cache, package=package).seconds

    return seconds


def rows():
    with scratch() as folder:
        release = install_release(folder)
        yield compared("the Anderson grid without common draws", independent_draws, release, 0.7, 2)
        yield compared(
            "`rhosim run anderson_grid`, warm and with figures",
            lambda package: run_command("anderson_grid", package=package).seconds,
            release,
            0.6,
        )
        for kind, count, most in (("censored", 200, 1 / 3), ("trials", 1000, 0.5)):
            yield compared(
                f"a first `estimate {kind}`, {count} rows", first_estimate(kind, count, folder), release, most, 1
            )
        (folder / "cells.yaml").write_text(json.dumps(many_cells(100_000)))
        theirs, ours = (
            run_command(folder / "cells.yaml", "--no-figures", watch=True, package=package)
            for package in (release, None)
        )
        ratio = ours.seconds / theirs.seconds
        yield Row(
            "100,000 cells", f"{duration(ours.seconds)}, {ratio:.2f} of {duration(theirs.seconds)}", "0.5", ratio <= 0.5
        )
        memory = f"{ours.megabytes:.0f} MB, against {theirs.megabytes:.0f} MB"
        yield Row("their largest process", memory, "500 MB", ours.megabytes < 500)
