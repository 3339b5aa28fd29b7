"""`clean` loses nothing by default."""

import errno
from pathlib import Path

import pytest
from helpers import SMALL, study

import rhosim
from rhosim.engine.output.part_files import part_files

LONG = {"design.rho": 0.3, "replicates": 50_000}


def test_by_default_every_spec_keeps_its_parts(execute, command):
    histories = [{"seed": 99}, LONG, {"replicates": 100}, None]
    for changes in histories:
        execute(SMALL, "out", changes=changes)
    assert "0 parts go" in command("clean", "out").out
    assert [execute(SMALL, "out", changes=changes).computed for changes in histories] == [0] * 4


def test_with_a_flag_it_lists_and_removes_all_but_the_latest_runs(execute, command):
    for changes in ({"seed": 99}, None, LONG):
        execute(SMALL, "out", changes=changes)
    before = part_files(Path("out", "parts"))
    assert "parts of anderson, in 8 cells" in command("clean", "out", "--unused", "--dry-run").out
    assert part_files(Path("out", "parts")) == before
    assert "parts of anderson, in 8 cells" in command("clean", "out", "--unused").out
    assert [execute(SMALL, "out", changes=changes).computed for changes in (None, LONG)] == [0, 0]
    assert execute(SMALL, "out", changes={"seed": 99}).reused == 0


def test_damaged_files_and_a_notebooks_parts_go(run, command):
    @rhosim.estimator
    def zero(x):
        return 0

    run(study("missing", zero, design={"rho": 0, "n_xy": 3, "n_x": 0}), "out")
    Path("out", "parts", f"{'0' * 32}.parquet").write_bytes(b"PAR1 cut off")
    assert command("clean", "out").status == 0
    assert part_files(Path("out", "parts")) == [] and len(rhosim.load("out").replicates) == 300


@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE])
def test_a_passing_fault_is_not_taken_for_damage(execute, command, monkeypatch, number):
    def faulty(path, *arguments, **options):
        if path.parent.name == "parts":
            raise OSError(number, "a passing fault")
        return usual(path, *arguments, **options)

    usual = Path.open
    execute(SMALL, "out")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", faulty)
        assert "so it stays" in command("clean", "out", "--unused").out
    assert execute(SMALL, "out").computed == 0
