"""Named random streams, seeded from the SHA-256 of a key."""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rhosim.engine.hashing import digest
from rhosim.engine.steps.samplers import Seed, fill_chi_squares, fill_normals
from rhosim.estimators.jit import Floats


def _seed(key: str) -> Seed:
    return np.frombuffer(hashlib.sha256(key.encode()).digest(), dtype="<u8")


class Draws:
    """The streams of one block of one group of cells. The same name and distribution give the same draws."""

    def __init__(self, group: str, block: int, size: int) -> None:
        self.group, self.block, self.size = group, block, size
        self._drawn: dict[tuple[str, float | None], Floats] = {}

    def normal(self, name: str) -> Floats:
        if (name, None) not in self._drawn:
            self._drawn[name, None] = np.empty(self.size)
            fill_normals(self._seed(f"{name}|normal"), self._drawn[name, None])
        return self._drawn[name, None]

    def chi_square(self, name: str, df: float) -> Floats:
        if (name, df) not in self._drawn:
            self._drawn[name, df] = np.empty(self.size)
            fill_chi_squares(self._seed(f"{name}|chi_square {float(df)}"), float(df), self._drawn[name, df])
        return self._drawn[name, df]

    def generator(self, name: str) -> np.random.Generator:
        """A NumPy generator, for draws of any kind."""
        return np.random.Generator(np.random.SFC64(int.from_bytes(self._seed(f"{name}|generator").tobytes())))

    def _seed(self, stream: str) -> Seed:
        return _seed(f"{self.group}|{stream}|{self.block}")


class ReplicateStream:
    """One generator that jumps straight to the start of any replicate's draws."""

    def __init__(self, group: str, name: str) -> None:
        self.group, self.name = group, name
        self._seeds = _SeedsOfTheReplicate(f"{group}|{name}")

    @functools.cached_property
    def key(self) -> Seed:
        return _seed(f"{self.group}|{self.name}|replicates")

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        return np.random.Generator(Philox(self._seeds))  # type: ignore[arg-type]

    def at_each(self, replicates: Iterable[int]) -> Iterator[np.random.Generator]:
        """Yield the generator once for each replicate, positioned at it."""
        counter = [0, 0, 0, 0]
        state: Any = {
            "bit_generator": "Philox",
            "state": {"counter": counter, "key": self.key[:2].tolist()},
            "buffer": [0, 0, 0, 0],
            "buffer_pos": 4,
            "has_uint32": 0,
            "uinteger": 0,
        }
        rng, seeds = self.rng, self._seeds
        for replicate in replicates:
            counter[2] = replicate
            rng.bit_generator.state = state
            seeds.replicate, seeds.sequence = replicate, None
            yield rng


class Philox(np.random.Philox):
    """NumPy's, but for a jump, which there would land on the next replicate's draws."""

    def jumped(self, jumps: int = 1) -> np.random.Philox:
        return np.random.Philox(int(digest(self.state, jumps), 16))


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
