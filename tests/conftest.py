import gc
import itertools
import signal
import sys
from typing import NamedTuple

import pytest

from rhosim import cli, studies

gc.set_threshold(500_000)  # collecting among so many loaded modules is slow


class Printed(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def execute(tmp_path):
    """Run a spec in this process, without figures and by default into a new folder. Returns the run."""
    numbers = itertools.count()

    def execute(spec, out=None, *, changes=None, **options):
        out = out or tmp_path / f"run{next(numbers)}"
        options = {"jobs": 1, "figures": False, "progress": False} | options
        return studies.execute(studies.resolved(studies.open_spec(spec, changes=changes)), out, **options)

    return execute


@pytest.fixture
def run(execute):
    return lambda *arguments, **options: execute(*arguments, **options).results


@pytest.fixture
def command(capfd, monkeypatch):
    """The `rhosim` command, in this process. An unexpected exception fails the test."""

    def command(*arguments):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["rhosim", *map(str, arguments)])
            for module, name in ((signal, "signal"), (gc, "freeze"), (gc, "set_threshold")):
                patch.setattr(module, name, lambda *_: None)
            cli.main()
        return Printed(ended.value.code or 0, *capfd.readouterr())

    return command
