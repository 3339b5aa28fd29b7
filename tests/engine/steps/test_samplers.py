"""Expected values: SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import stats

from rhosim.engine.hashing import digest
from rhosim.engine.steps.streams import Draws, ReplicateStream


def test_normals_follow_the_normal_law_out_to_the_tails():
    draws = Draws("group", 0, 4_000_000).normal("z")
    edges = np.array([-np.inf, -4.2, -3.66, *np.linspace(-3.5, 3.5, 141), 3.66, 4.2, np.inf])
    assert stats.chisquare(np.histogram(draws, edges)[0], len(draws) * np.diff(stats.norm.cdf(edges))).pvalue > 1e-4


@pytest.mark.parametrize("df", [1, 2, 3, 24, 999, 10**9])
def test_chi_squares_follow_their_law(df):
    assert stats.kstest(Draws("group", 0, 400_000).chi_square("s", df), stats.chi2(df).cdf).pvalue > 1e-4


def test_streams_differ_by_group_name_block_and_distribution():
    streams = [Draws(g, b, 20_000).chi_square(n, df) for g in "ab" for b in (0, 1) for n in "xy" for df in (9, 10)]
    assert abs(np.corrcoef(streams) - np.eye(16)).max() < 4.5 / 20_000**0.5


def test_keys_hold_values_not_their_spelling():
    assert digest({"n": 1, "rho": 0.5}) == digest({"rho": 0.5, "n": 1.0})
    assert digest([1, 23]) != digest([12, 3])


def test_a_replicates_stream_does_not_depend_on_what_ran_before():
    stream = ReplicateStream("group", "data")
    in_order = [rng.normal(size=3 + i)[0] for i, rng in enumerate(stream.at_each(range(6)))]
    assert [rng.normal() for rng in stream.at_each(range(5, 6))] == in_order[5:]
    assert len(set(in_order)) == 6
