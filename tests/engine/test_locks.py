"""File systems without locks, as on clusters, imitated by a `flock` that refuses."""

import errno
import socket
import threading
import time

import pytest
from helpers import SMALL, TWO_CELLS, assert_same_results, write

from rhosim.engine import files

fcntl = pytest.importorskip("fcntl")


@pytest.fixture(params=[errno.ENOLCK, 524, errno.ENOSYS], ids=["NFS", "Cray", "Lustre"])
def no_locks(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, "locks are not supported")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(files, "LEASE_SECONDS", 0.5)


def test_a_run_goes_ahead_though_another_node_left_its_lock(no_locks, run, tmp_path):
    with files.locked(tmp_path):
        lease = (tmp_path / ".lease").read_text().replace(socket.gethostname(), "another-node")
    write(tmp_path / "out" / ".lock", "123\nanother-node\n")
    write(tmp_path / "out" / ".lease", lease)
    spec = SMALL | {"design": TWO_CELLS}
    assert_same_results(run(spec, "out"), run(spec))


def test_a_holder_that_lives_keeps_others_out(no_locks, tmp_path):
    events = []

    def second():
        with files.locked(tmp_path):
            events.append("second")

    with files.locked(tmp_path):
        (thread := threading.Thread(target=second)).start()
        time.sleep(3 * files.LEASE_SECONDS)
        events.append("first")
    thread.join()
    assert events == ["first", "second"]
