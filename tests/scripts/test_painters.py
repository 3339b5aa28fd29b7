"""The processes that draw beside the coordinator."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest
from helpers import SMALL, start, wait_until, write

from rhosim.scripts.plots.catalogue import Plot
from rhosim.scripts.report import painters, rendering
from rhosim.scripts.report.orders import Order

WITH_FIGURES = SMALL | {"replicates": 200, "figures": ["lines", "heatmap", "nested_loop"]}


@pytest.fixture
def started(monkeypatch):
    """The painters that this process starts."""
    processes = []
    start_painter = painters._start_painter

    def noting():
        processes.append(start_painter())
        return processes[-1]

    monkeypatch.setattr(painters, "_start_painter", noting)
    return processes


@pytest.fixture
def orders(run):
    folder = run(SMALL | {"replicates": 200}).folder
    return [Order(folder, measure, Plot("lines", y=measure)) for measure in ("bias", "rmse")]


def drawn_here(monkeypatch, team):
    """The orders that this process draws. It dawdles until a painter has taken the rest."""
    seen = []
    render = rendering.render

    def dawdling(order):
        seen.append(order)
        wait_until(lambda: not team._waiting)
        return render(order)

    monkeypatch.setattr(rendering, "render", dawdling)
    return seen


def test_a_painter_gives_the_same_files_and_ends_with_its_block(orders, started, monkeypatch):
    expected = [rendering.render(order) for order in orders]
    threads = threading.active_count()
    with painters.Painters(workers=2) as team:
        here = drawn_here(monkeypatch, team)
        assert team.draw(orders) == expected
    assert len(here) == 1
    assert len(started) == 1 and started[0].returncode is not None
    assert threading.active_count() <= threads


@pytest.mark.parametrize("code", ["pass", "print('ready to draw', flush=True); open(0, 'rb').read(1)"])
def test_the_figures_of_a_painter_that_dies_are_drawn_here(orders, monkeypatch, code):
    def start_dying_painter():
        return subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    monkeypatch.setattr(painters, "_start_painter", start_dying_painter)
    with painters.Painters(workers=2) as team:
        assert team.draw(orders * 2) == [rendering.render(order) for order in orders] * 2


@pytest.mark.parametrize(
    "options", [{"jobs": 1}, {"figures": False}, {"shard": "1/2"}, {"changes": {"figures": ["lines"]}}]
)
def test_no_painter_starts_where_none_would_help(execute, started, options):
    execute(WITH_FIGURES, **{"jobs": 2, "figures": True} | options)
    assert started == []


def test_a_script_needs_no_main_guard(tmp_path):
    code = f"import rhosim\nprint('begun')\nrhosim.run({WITH_FIGURES}, 'out', jobs=2)"
    script = write(tmp_path / "script.py", code)
    assert subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout == "begun\n"
    assert len(list((tmp_path / "out" / "figures").iterdir())) == 6


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_leaves_no_painter(tmp_path, name):
    spec = write(tmp_path / "spec.yaml", str(WITH_FIGURES | {"replicates": 10**10}))
    process = start("run", spec, "--out", "out", "--jobs", 2, start_new_session=True)
    wait_until((tmp_path / "out" / "manifest.json").exists)
    children = psutil.Process(process.pid).children()
    (painter,) = [child for child in children if "rhosim.scripts.report.painter_main" in child.cmdline()]
    send = os.killpg if name == "SIGINT" else os.kill  # Ctrl-C reaches the whole group
    send(process.pid, getattr(signal, name))
    _, err = process.communicate(timeout=60)
    assert "Traceback" not in err

    def has_ended():
        try:
            return painter.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, 15)
