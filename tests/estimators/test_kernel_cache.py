"""The cache never runs other code than a fresh compilation would."""

import subprocess
import sys
from pathlib import Path

import numba
import pytest

from rhosim.estimators import kernel_cache


def doubled(value):
    return 2 * value


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("RHOSIM_CACHE", str(tmp_path / "cache"))

    def new_kernel():
        kernel = numba.njit(doubled)
        kernel_cache.cache_on_disk(kernel, "digest")
        return kernel

    return new_kernel


def test_an_entry_is_loaded_and_not_compiled_again(new_kernel):
    assert new_kernel()(3) == 6
    again = new_kernel()
    assert again(3) == 6 and again.stats.cache_hits and not again.stats.cache_misses


def test_a_cut_off_entry_and_a_failed_write_never_give_another_signatures_code(new_kernel, tmp_path, monkeypatch):
    def disk_is_full(path, content):
        raise OSError(28, "No space left on device")

    assert new_kernel()(3) == 6
    (entry,) = (tmp_path / "cache").rglob("*.*")
    entry.write_bytes(entry.read_bytes()[:-9])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", disk_is_full)
        assert new_kernel()(1.25) == 2.5
    assert (new_kernel()(1.25), new_kernel()(3)) == (2.5, 6)


@pytest.mark.parametrize(
    ("expression", "is_quick"),
    [
        ("np.sort(np.linalg.solve(np.eye(n), np.ones(n))).sum() + np.random.normal() * 0 + len([n, n])", True),
        ("len({'a': n, str(n): n})", False),
    ],
)
def test_a_new_process_loads_an_entry_without_numbas_compiler(tmp_path, monkeypatch, expression, is_quick):
    monkeypatch.setenv("RHOSIM_CACHE", str(tmp_path / "cache"))
    program = f"""
import sys, numba, numpy as np
from rhosim.estimators.kernel_cache import cache_on_disk
cache_on_disk(kernel := numba.njit(lambda n: {expression}), "digest")
print(kernel(3), len(kernel.stats.cache_hits), "numba.np.polynomial.polynomial_core" not in sys.modules)
"""
    first, second = (subprocess.check_output([sys.executable, "-c", program], text=True).split() for _ in range(2))
    assert second == [first[0], "1", str(is_quick)]
