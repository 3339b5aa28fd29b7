"""Named random streams, seeded from the SHA-256 of a canonical key."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from rhosim.engine.files import DataFile
from rhosim.engine.steps.samplers import Seed, chi_squares, normals
from rhosim.estimators.jit import Floats

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr)


def canonical(value: Any) -> str:
    """One text for equal values: 1 and 1.0 are alike, mappings have no order, and a file is its content."""
    return _ENCODER.encode(_plain(value))


def digest(*values: Any) -> str:
    return hashlib.sha256(canonical(values).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return {"sha256": value.sha256} if isinstance(value, DataFile) else value


def _seed(key: str) -> Seed:
    return np.frombuffer(hashlib.sha256(key.encode()).digest(), dtype="<u8")


class Draws:
    """The streams of one block of one group of cells. The same name and distribution give the same draws."""

    def __init__(self, group: str, block: int, size: int) -> None:
        self.group, self.block, self.size = group, block, size
        self._drawn: dict[tuple[str, float | None], Floats] = {}

    def normal(self, name: str) -> Floats:
        if (name, None) not in self._drawn:
            self._drawn[name, None] = normals(self._seed(f"{name}|normal"), self.size)
        return self._drawn[name, None]

    def chi_square(self, name: str, df: float) -> Floats:
        if (name, df) not in self._drawn:
            self._drawn[name, df] = chi_squares(self._seed(f"{name}|chi_square {float(df)}"), self.size, float(df))
        return self._drawn[name, df]

    def generator(self, name: str) -> np.random.Generator:
        """A NumPy generator, for draws of any kind."""
        return np.random.Generator(np.random.SFC64(int.from_bytes(self._seed(f"{name}|generator").tobytes())))

    def _seed(self, stream: str) -> Seed:
        return _seed(f"{self.group}|{stream}|{self.block}")


class ReplicateStream:
    """One Philox generator that jumps straight to the start of any replicate's draws."""

    def __init__(self, group: str, name: str) -> None:
        self._bits = np.random.Philox(_SpawnPerReplicate(self))  # type: ignore[arg-type]
        self.rng = np.random.Generator(self._bits)
        self.counter = [0, 0, 0, 0]
        self.key: list[int] = _seed(f"{group}|{name}|replicates")[:2].tolist()
        self.spawned = 0
        self._state: Any = {
            "bit_generator": "Philox",
            "state": {"counter": self.counter, "key": self.key},
            "buffer": [0, 0, 0, 0],
            "buffer_pos": 4,
            "has_uint32": 0,
            "uinteger": 0,
        }

    def at_each(self, replicates: range, generator: Any) -> Iterator[Any]:
        """Yield `generator`, which is or wraps `self.rng`, once for each replicate and positioned at it."""
        for self.counter[2] in replicates:
            self._bits.state = self._state
            self.spawned = 0
            yield generator


class _SpawnPerReplicate(np.random.bit_generator.ISpawnableSeedSequence):
    """Ties the children of `rng.spawn`, which SciPy uses, to the replicate and not to what ran before it."""

    def __init__(self, stream: ReplicateStream) -> None:
        self._stream = stream

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.zeros(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        stream = self._stream
        stream.spawned += 1
        return np.random.SeedSequence(int(digest(stream.key, stream.counter, stream.spawned), 16)).spawn(n_children)
