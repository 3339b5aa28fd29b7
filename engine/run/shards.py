"""Shards: shares of a study that the spec alone fixes."""

import math
import re
from typing import NamedTuple

import numpy as np

from rhosim.engine.errors import InputError
from rhosim.engine.spec.study import Study
from rhosim.estimators.jit import Integers

MOST_SHARDS = 100_000


class Shard(NamedTuple):
    number: int  # from 1
    of: int


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
        raise InputError(f"--shard {text}: write it as I/N, with I from 1 to N and N at most {MOST_SHARDS:,}")
    return Shard(int(match[1]), int(match[2]))


def share(study: Study, shard: Shard) -> tuple[Integers, Integers]:
    """The first replicate and the end of this shard's stretch of each cell.

    Each cell's blocks are cut into as many stretches as there are shards, so all shards get the same mix of costly
    and cheap cells. A run to a precision cannot be cut that way: there a shard takes whole cells.
    """
    replicates, size = study.settings.replicates, study.program.block_size
    if study.settings.until:
        mine = _turns(study, study.cell_keys, shard.of) == shard.number - 1
        return np.zeros(len(mine), dtype=np.int64), np.where(mine, replicates, 0)
    blocks = -(-replicates // size)
    stretch = (shard.number - 1 - _turns(study, study.groups, shard.of)) % shard.of
    first, end = (np.minimum(-(-index * blocks // shard.of) * size, replicates) for index in (stretch, stretch + 1))
    return first, end


def _turns(study: Study, units: list[str], shards: int) -> Integers:
    """Deal the units to the shards, back and forth, costliest first. Whole-number parameters hint at the cost."""
    costs: dict[str, float] = {}
    for cell, unit in enumerate(units):
        sizes = (value for value in study.design.parameters(cell).values() if type(value) is int and value > 1)
        costs[unit] = costs.get(unit, 0.0) + math.prod(map(float, sizes))
    ranks = {unit: rank for rank, unit in enumerate(sorted(costs, key=lambda unit: (-costs[unit], unit)))}
    rounds, seat = np.divmod(np.array([ranks[unit] for unit in units], dtype=np.int64), shards)
    return np.where(rounds % 2, shards - 1 - seat, seat)
