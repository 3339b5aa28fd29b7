"""How long each series takes. Times differ from run to run, so they stay apart from the measures."""

import numpy as np

from rhosim.estimators.jit import Floats, Integers


class Times:
    def __init__(self, series: int) -> None:
        self._seconds, self._replicates = np.zeros(series), np.zeros(series)

    def add(self, series: Integers, seconds: Floats, replicates: Integers | Floats) -> None:
        np.add.at(self._seconds, series, seconds)
        np.add.at(self._replicates, series, replicates)

    @np.errstate(invalid="ignore")
    def each(self, series: Integers) -> Floats:
        """The seconds for one replicate, and NaN where none was timed."""
        return self._seconds[series] / self._replicates[series]
