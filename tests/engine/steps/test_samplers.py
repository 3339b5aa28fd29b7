"""Expected values: SciPy's distribution functions and NumPy's SFC64."""

import hashlib
import math

import numpy as np
import pytest
from scipy import stats

from rhosim.engine.hashing import digest
from rhosim.engine.steps.draws import samplers
from rhosim.engine.steps.draws.streams import Draws, ReplicateStream

LANES = 64
NORMAL = None  # in place of a df


def seed_of(key):
    return np.frombuffer(hashlib.sha256(str(key).encode()).digest(), dtype="<u8")


def draw(key, df, size):
    out = np.full(size, np.nan)
    if df is NORMAL:
        samplers.fill_normals(seed_of(key), out)
    else:
        samplers.fill_chi_squares(seed_of(key), float(df), out)
    return out


def law_of(df):
    return stats.norm() if df is NORMAL else stats.chi2(df)


def numpys_sfc64(words):
    generator = np.random.SFC64()
    generator.state = generator.state | {"state": {"state": np.array(words, dtype=np.uint64)}}
    return generator


def test_each_lane_is_numpys_sfc64():
    seed = seed_of("bits")
    rows = np.empty((50, LANES), np.uint64)
    samplers._fill_bits(tuple(seed), rows.reshape(-1))
    starts = numpys_sfc64(seed).random_raw((3, LANES))
    for lane in range(LANES):
        assert np.array_equal(rows[:, lane], numpys_sfc64([*starts[:, lane], 0]).random_raw(50))


def test_the_ziggurat_covers_the_curve_with_layers_of_equal_area():
    edges, heights = samplers._EDGES, samplers._HEIGHTS
    scale = math.sqrt(2 * math.pi)
    base = scale * (edges[1] * stats.norm.pdf(edges[1]) + stats.norm.sf(edges[1]))
    assert edges[:-1] * np.diff(heights) == pytest.approx(base, rel=1e-12)
    assert heights[1:-1] == pytest.approx(scale * stats.norm.pdf(edges[1:-1]), rel=1e-8)
    assert 1 <= heights[-1] < 1.00001


def test_an_error_in_a_logarithms_last_bits_would_not_move_an_edge():
    on_the_curve = np.sqrt(-2 * np.log(samplers._HEIGHTS[2:-1]))
    for error in (-4, 4):
        moved = on_the_curve + error * np.spacing(on_the_curve)
        assert np.array_equal(np.ceil(moved / samplers._GRID) * samplers._GRID, samplers._EDGES[2:-1])


@pytest.mark.parametrize("df", [NORMAL, 1, 1.5, 2, 3, 23, 999, 10**9])
def test_draws_follow_their_law_out_to_both_tails(df):
    chances = np.array([0, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, *np.linspace(0.01, 0.5, 50)])
    law = law_of(df)
    edges = np.concatenate([law.ppf(chances), law.isf(chances[-2::-1])])
    counts = sum(np.histogram(draw(block, df, 16_000), edges)[0] for block in range(500))
    expected = 500 * 16_000 * np.diff(law.cdf(edges))
    assert stats.chisquare(counts, expected).pvalue > 1e-4
    assert abs((counts - expected) / np.sqrt(expected)).max() < 4.5


def test_normals_beyond_the_base_of_the_ziggurat_follow_the_tail():
    blocks = (draw(block, NORMAL, 100_000) for block in range(1_000))
    far = np.concatenate([block[abs(block) > samplers._TAIL] for block in blocks])
    assert stats.binomtest(len(far), 10**8, 2 * stats.norm.sf(samplers._TAIL)).pvalue > 1e-4
    assert stats.binomtest(np.count_nonzero(far > 0), len(far)).pvalue > 1e-4
    assert stats.kstest(abs(far), stats.truncnorm(samplers._TAIL, np.inf).cdf).pvalue > 1e-4


def test_no_degrees_of_freedom_give_zeros():
    assert draw("zeros", 0, 70).tolist() == [0] * 70


@pytest.mark.parametrize("df", [NORMAL, 1, 1.5, 2, 23, 10**9])
def test_a_shorter_array_gets_the_first_values_of_a_longer_one(df):
    longest = draw("prefix", df, 16_000)
    for size in [*range(1_100), 4_096, 15_999]:
        assert np.array_equal(draw("prefix", df, size), longest[:size])


@pytest.mark.parametrize("df", [NORMAL, 23])
def test_nothing_is_written_outside_the_array(df):
    padded = np.full(200, np.nan)
    if df is NORMAL:
        samplers.fill_normals(seed_of("slice"), padded[3:104])
    else:
        samplers.fill_chi_squares(seed_of("slice"), float(df), padded[3:104])
    assert np.array_equal(padded[3:104], draw("slice", df, 101))
    assert np.isnan(padded[:3]).all() and np.isnan(padded[104:]).all()


@pytest.mark.parametrize("df", [NORMAL, 1.5, 23])
@pytest.mark.parametrize("power", [1, 2])
def test_lanes_and_neighbours_are_uncorrelated(df, power):
    # Across seeds, every pair of the first three rows; within one stream, the same pairs all along it.
    across = np.array([draw(key, df, 3 * LANES) for key in range(4_000)])
    along = draw("along", df, across.size).reshape(across.shape)
    for draws in (across, along):
        ranks = stats.rankdata((draws - law_of(df).median()) ** power, axis=0)
        z = np.corrcoef(ranks.T)[np.triu_indices(3 * LANES, 1)] * math.sqrt(len(draws))
        assert abs(z).max() < 5.5
        assert abs(z.mean()) < 4.5 / math.sqrt(len(z))


@pytest.mark.parametrize(
    ("df", "first", "checksum"),
    [
        (NORMAL, [-1.2810570915423376, 0.370679157022121, -1.0557151412240773], "98ee7f82aa359c28"),
        (1, [1.6411072717909132, 0.13740303745063023, 1.1145344594097735], "afabbb7d88f83181"),
        (2, [2.9653963223015576, 4.529391650519543, 4.104970430838635], "13ee8594f2d9cfe0"),
        (23, [27.713658877209276, 31.62663423847957, 30.635879045777035], "5c9f8c8070f1979d"),
        (10**9, [1000033445.0716138, 1000055129.5698749, 1000049816.2853549], "0f4a7bcf88fb44d2"),
    ],
)
def test_the_streams_are_pinned_to_the_last_bit(df, first, checksum):
    """These were recorded from the samplers themselves. Enough are drawn to take every branch."""
    draws = draw("pinned", df, 200_000)
    assert draws[:3].tolist() == first
    assert hashlib.sha256(draws.astype("<f8").tobytes()).hexdigest()[:16] == checksum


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
