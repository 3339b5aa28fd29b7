"""Only statistics is stored as failure."""

import os
import signal
from pathlib import Path

import pytest
from helpers import SMALL, plugin_spec

import rhosim

TOP = """
    import errno, os, signal

    def wrapped():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            pass
        raise SystemError("as Numba would")

    def swallowed():
        try:
            signal.raise_signal(signal.SIGINT)
        except BaseException:
            return np.nan

    def out_of_memory():
        try:
            np.empty(2**58)
        except MemoryError as error:
            raise ValueError("the fit failed") from error

    def disk_full():
        raise OSError(errno.ENOSPC, "No space left on device")

    def not_installed():
        import no_such_module
"""


@pytest.mark.parametrize(
    ("fault", "stop", "message"),
    [
        ("wrapped", KeyboardInterrupt, None),
        ("swallowed", KeyboardInterrupt, None),
        ("out_of_memory", rhosim.RunError, "not enough memory"),
        ("disk_full", rhosim.RunError, "No space left"),
        ("not_installed", rhosim.RunError, "no_such_module"),
    ],
)
@pytest.mark.parametrize("place", ["x", "value"])
def test_a_fault_of_the_machine_stops_the_run_and_is_not_stored(run, monkeypatch, fault, stop, message, place):
    usual = {"x": "rng.normal(size=3)", "value": "x[0]"}[place]
    spec = plugin_spec(top=TOP, **{place: f"{fault}() if site == 'b' and os.environ.get('FAULTY') else {usual}"})
    monkeypatch.setitem(os.environ, "FAULTY", "1")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(stop, match=message):
            run(spec, "out")
    finally:
        assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    monkeypatch.delitem(os.environ, "FAULTY")
    assert run(spec, "out").failures.is_empty()


def test_a_limit_on_rows_is_refused_by_check_only_where_rows_are_needed():
    huge = SMALL | {"design": {"rho": 0.5, "n_xy": 10, "n_x": [5, 2e7]}}
    assert len(rhosim.check(huge).design) == 2
    with pytest.raises(rhosim.InputError, match=r"at most 10,000,000 values.*cell n_x=20000000"):
        rhosim.run(huge | {"estimators": ["pearson", "ml"]})
    assert not Path("results").exists()
