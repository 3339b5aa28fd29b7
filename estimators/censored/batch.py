"""The log-likelihoods of a batch of rows, each with its derivatives by the five parameters.

Rows are the last axis of every array, and each loop over them is short and has no branches, so that it vectorises.
Loops over the parameters ask an array for their number: with a constant they would be unrolled, and slow to compile.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.censored.data import PARAMETERS
from rhosim.estimators.jit import Floats, jit, jit_inline, jit_sums
from rhosim.estimators.numerics.elementary import log

MOST_ROWS = 128  # so that a batch stays in the processor's cache
FAR = 1e3  # a standard score that stands for infinity


class Batch(NamedTuple):
    value: Floats
    first: Floats
    second: Floats  # the lower triangle


@jit_inline
def new_batch(rows: int) -> Batch:
    zeros = np.zeros((PARAMETERS + 1, PARAMETERS, rows))
    return Batch(np.zeros(rows), zeros[PARAMETERS], zeros[:PARAMETERS])


@jit
def add_chained(batch: Batch, slopes: Floats, bends: Floats, inner: Floats, run: int) -> None:
    """The chain rule, where each `run` of parameters moves one quantity, at the rates in `inner`."""
    _, first, second = batch
    for j in range(len(first)):
        slope = slopes[j // run]
        for i in range(len(slope)):
            first[j, i] += slope[i] * inner[j, i]
        for k in range(j + 1):
            bend = bends[j // run, k // run]
            for i in range(len(bend)):
                second[j, k, i] += bend[i] * inner[j, i] * inner[k, i]


@jit
def take_logarithms(batch: Batch, log_units: Floats) -> None:
    """From probabilities and their derivatives, in units of exp(`log_units`), to those of their logarithms."""
    value, first, second = batch
    inverse = np.empty(len(value))
    for i in range(len(value)):
        inverse[i] = 1 / value[i]
        value[i] = log_units[i] + log(value[i]) if value[i] > 0 else math.nan
    for j in range(len(first)):
        for i in range(len(value)):
            first[j, i] *= inverse[i]
        for k in range(j + 1):
            for i in range(len(value)):
                second[j, k, i] = second[j, k, i] * inverse[i] - first[j, i] * first[k, i]


@jit_sums
def dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total
