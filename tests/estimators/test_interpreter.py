"""When a kernel is interpreted and when it is compiled. Expected values: those of the compiled kernel."""

import collections
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rhosim.estimators import interpreter
from rhosim.estimators.interpreter import small_job
from rhosim.estimators.jit import compile_function
from rhosim.estimators.kernel_cache import cache_on_disk

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def on_a_new_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("RHOSIM_CACHE", str(tmp_path / "cache"))
    start_a_new_process(monkeypatch)


def start_a_new_process(monkeypatch):
    monkeypatch.setattr(interpreter, "_SECONDS_IN_THIS_PROCESS", collections.defaultdict(float))


def kernel_of(function):
    kernel = compile_function(function)
    cache_on_disk(kernel, "digest")
    interpreter.interpret_in_small_jobs(kernel)
    return kernel


@compile_function
def halved(x):
    return x / 2


def log_of_half(x):
    return math.log(halved(x))


def out_of_range(x):
    return math.log(x), math.sqrt(x - 1), math.exp(x + 1e3), 1 / math.sqrt(x), math.atanh(x + 1)


def count_and_divide(counts, divisor):
    counts[0] += 1
    return 1.0 / divisor


def test_a_small_job_compiles_nothing_and_leaves_the_kernel_as_it_was():
    kernel = kernel_of(log_of_half)
    with small_job("test"):
        interpreted = kernel(3.0)
    assert type(interpreted) is float and not kernel.signatures
    assert kernel(3.0) == pytest.approx(interpreted) and kernel.signatures


def test_what_is_out_of_range_gives_what_compiled_code_gives():
    kernel = kernel_of(out_of_range)
    with small_job("test"):
        interpreted = kernel(0.0)
    assert not kernel.signatures
    np.testing.assert_equal(interpreted, kernel(0.0))


def test_an_error_of_pythons_alone_is_undone_and_the_kernel_compiled():
    counts = np.zeros(1)
    with small_job("test"):
        assert kernel_of(count_and_divide)(counts, 0.0) == math.inf
    assert counts[0] == 1


def test_a_large_job_a_large_array_and_another_thread_are_compiled(tmp_path, monkeypatch):
    def is_compiled_by(call, size):
        monkeypatch.setenv("RHOSIM_CACHE", str(tmp_path / f"cache of {size}"))
        call(kernel := kernel_of(count_and_divide), np.zeros(size), 1.0)
        return bool(kernel.signatures)

    def directly(kernel, *arguments):
        kernel(*arguments)

    with small_job("test", is_small=False):
        assert is_compiled_by(directly, 1)
    with small_job("test"), ThreadPoolExecutor(1) as thread:
        assert is_compiled_by(lambda *call: thread.submit(*call).result(), 2)
        assert is_compiled_by(directly, 100_000)
        assert not is_compiled_by(directly, 3)


def test_a_kernel_on_disk_is_loaded():
    kernel_of(log_of_half)(3.0)
    again = kernel_of(log_of_half)
    with small_job("test"):
        again(3.0)
    assert again.stats.cache_hits


def test_a_kernel_that_takes_the_time_is_compiled_within_the_job(monkeypatch):
    monkeypatch.setattr(interpreter, "_allowance", lambda kernel: 1e-3)
    kernel = kernel_of(log_of_half)
    with small_job("test"):
        while not kernel.signatures:
            assert kernel(2.0) == 0


@pytest.mark.parametrize("is_each_in_a_new_process", [False, True])
def test_a_job_that_is_repeated_ends_up_compiled(monkeypatch, is_each_in_a_new_process):
    kernel = kernel_of(log_of_half)
    for _ in range(2):
        with small_job("test"):
            kernel(3.0)
        assert not kernel.signatures
        interpreter._record("test", interpreter.PATIENCE_SECONDS / 2)
        if is_each_in_a_new_process:
            start_a_new_process(monkeypatch)
    with small_job("another kind"):
        kernel(3.0)
    assert not kernel.signatures
    with small_job("test"):
        kernel(3.0)
    assert kernel.signatures


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    with small_job("test"):
        assert kernel_of(log_of_half)(2.0) == 0
