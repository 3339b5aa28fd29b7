"""Series and their tracks. A series is one estimator in one cell; a track accumulates one thing about it."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from rhosim.estimators.jit import Integers

ANY_ESTIMAND = ""


class Kind(enum.StrEnum):
    """What a track's x and y are. Where there is no truth, the estimate stands for its error."""

    ESTIMATE = "estimate"  # the estimate, and a constant truth
    VALUE = "value"  # the estimate, where the truth varies or is unknown
    ERROR = "error"  # the error, and a truth that varies
    RELATIVE = "relative"  # the error over a truth that varies
    TRUTH = "truth"  # the truth, where there is no estimate
    SE = "se"  # the error, and the squared standard error
    SE_WITHOUT_TRUTH = "se without truth"
    CONTRAST = "contrast"  # the estimate less the baseline's, and the baseline's error
    CONTRAST_WITHOUT_TRUTH = "contrast without truth"
    PAIRED_TEST = "paired test"  # whether it rejects, less whether the baseline does
    PAIRED_COVERAGE = "paired coverage"
    WIDTH = "width"  # of each interval that has two ends
    # These hold only a count, and a share of it as the mean of x.
    INTERVAL = "interval"
    COVERAGE = "coverage"
    TEST = "test"
    # These hold only how many replicates have something, and the first and last of them.
    ALONE = "alone"  # a p-value or interval without an estimate
    BOUNDARY = "boundary"
    FAILURE = "failure"
    LOST = "lost"
    WARNING = "warning"
    TRUTH_EXPECTED = "truth expected"  # only marks that a truth was given, though it was not finite
    SUCCESS = "success"  # of a user's estimator; the reason lists the fields that it lacks


class Track(NamedTuple):
    kind: str
    estimand: str
    reason: str = ""


@dataclass(frozen=True)
class SeriesIndex:
    """Series are numbered cell by cell."""

    cells: int
    estimators: int

    def __len__(self) -> int:
        return self.cells * self.estimators

    def of[Index: (int, Integers)](self, cell: Index, estimator: Index) -> Index:
        return cell * self.estimators + estimator

    def cell[Index: (int, Integers)](self, series: Index) -> Index:
        return series // self.estimators

    def estimator[Index: (int, Integers)](self, series: Index) -> Index:
        return series % self.estimators
