"""Named random streams, seeded from the SHA-256 of a key. A seed gives the same draws in every release."""

import ctypes
import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from rhosim.engine.hashing import digest
from rhosim.engine.steps.draws.samplers import Seed, fill_chi_squares, fill_normals
from rhosim.estimators.jit import Floats, jit, jit_inline

_WORD = np.dtype("<u8")
_STATE_WORDS = 5  # of NumPy's SFC64: three random words, a counter, and a spare half of the last draw
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _seed(key: str) -> Seed:
    return np.frombuffer(hashlib.sha256(key.encode()).digest(), _WORD)


class Draws:
    """The streams of one group of cells, for `size` replicates from the start of a block.

    The same name and distribution give the same draws. Each block has seeds of its own.
    """

    def __init__(self, group: str, block: int, size: int, block_size: int | None = None) -> None:
        self.group, self.block, self.size = group, block, size
        self._block_size = block_size or size
        self._drawn: dict[str, Floats] = {}

    def normal(self, name: str) -> Floats:
        return self._filled(f"{name}|normal", fill_normals)

    def chi_square(self, name: str, df: float) -> Floats:
        return self._filled(f"{name}|chi_square {float(df)}", fill_chi_squares, float(df))

    def generator(self, name: str) -> np.random.Generator:
        """A NumPy generator, for draws of any kind for one whole block."""
        assert self.size == self._block_size
        return np.random.Generator(SFC64(int.from_bytes(self._seed(f"{name}|generator", 0).tobytes())))

    def _filled(self, stream: str, fill: Callable[..., None], *parameters: float) -> Floats:
        if stream not in self._drawn:
            values = self._drawn[stream] = np.empty(self.size)
            for offset, start in enumerate(range(0, self.size, self._block_size)):
                fill(self._seed(stream, offset), *parameters, values[start : start + self._block_size])
        return self._drawn[stream]

    def _seed(self, stream: str, offset: int) -> Seed:
        return _seed(f"{self.group}|{stream}|{self.block + offset}")


@jit_inline
def _mixed(word: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea & Flood, 2014)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@jit
def position(state: Seed, key: Seed, replicate: int) -> None:
    """Put a generator's state at the start of a replicate's draws."""
    for word in range(3):
        state[word] = _mixed(key[word] + np.uint64(replicate) * _GOLDEN)
    state[3] = 1
    state[4] = 0


class ReplicateStream:
    """One generator, which plain and compiled steps alike position at any replicate by writing to its `state`."""

    def __init__(self, group: str, name: str) -> None:
        self.group, self.name = group, name

    @functools.cached_property
    def key(self) -> Seed:
        return _seed(f"{self.group}|{self.name}|replicates").copy()

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        return np.random.Generator(SFC64(self._seeds))  # type: ignore[arg-type]

    @functools.cached_property
    def state(self) -> Seed:
        """The one place that relies on how NumPy lays out a generator's memory."""
        address = self.rng.bit_generator.ctypes.state_address
        return np.ctypeslib.as_array((ctypes.c_uint64 * _STATE_WORDS).from_address(address))

    def at_each(self, replicates: Iterable[int]) -> Iterator[np.random.Generator]:
        """Yield the generator once for each replicate, positioned at it."""
        rng, state, key, seeds = self.rng, self.state, self.key, self._seeds
        for replicate in replicates:
            position(state, key, replicate)
            seeds.replicate, seeds.sequence = replicate, None
            yield rng

    @functools.cached_property
    def _seeds(self) -> _SeedsOfTheReplicate:
        return _SeedsOfTheReplicate(f"{self.group}|{self.name}")


class SFC64(np.random.SFC64):
    """NumPy's, with the `jumped` that its other generators have."""

    def jumped(self, jumps: int = 1) -> SFC64:
        return SFC64(int(digest(self.state, jumps), 16))


class _SeedsOfTheReplicate(np.random.bit_generator.ISpawnableSeedSequence):
    """Ties what is seeded from the generator, as by `rng.spawn`, to the replicate and not to what ran before it."""

    def __init__(self, stream: str) -> None:
        self.stream = stream
        self.replicate = 0
        self.sequence: np.random.SeedSequence | None = None

    @property
    def entropy(self) -> int:
        return int(digest(self.stream, self.replicate), 16)

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.random.SeedSequence(self.entropy).generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        self.sequence = self.sequence or np.random.SeedSequence(self.entropy)
        return self.sequence.spawn(n_children)
