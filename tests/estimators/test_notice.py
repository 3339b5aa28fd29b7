"""The user is told once of a wait for the compiler, and of nothing else."""

import multiprocessing
import time

import numba
import pytest
from numba.core import event

from rhosim.estimators import notice
from rhosim.estimators.jit import compile_function


class Slowly(event.Listener):
    """Holds each compilation up, so that a notice that is due has time to come."""

    def on_start(self, compiling):
        time.sleep(0.1)

    def on_end(self, compiling):
        pass


@pytest.fixture(autouse=True)
def nothing_said_yet(monkeypatch):
    monkeypatch.setattr(notice._LISTENER, "_is_given", False)
    monkeypatch.setattr(notice._LISTENER, "_seconds", 0.0)
    monkeypatch.setattr(notice, "QUIET_SECONDS", 0.0)
    with event.install_listener("numba:compile", Slowly()):
        yield


def test_it_is_said_once_on_standard_error(capsys):
    assert compile_function(lambda x: x + 1)(1) == compile_function(lambda x: 2 * x)(1)
    assert capsys.readouterr() == ("", notice.NOTICE + "\n")


def test_a_short_wait_is_not_mentioned(capsys, monkeypatch):
    monkeypatch.setattr(notice, "QUIET_SECONDS", 3600.0)
    compile_function(lambda x: x + 1)(1)
    assert capsys.readouterr() == ("", "")


def test_what_the_rest_of_a_program_compiles_is_not_mentioned(capsys):
    numba.njit(lambda x: x + 1)(1)
    assert capsys.readouterr() == ("", "")


def test_a_worker_says_nothing(capsys, monkeypatch):
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    compile_function(lambda x: x + 1)(1)
    assert capsys.readouterr() == ("", "")
