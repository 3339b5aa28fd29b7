"""The form of a step that sets something up for all the replicates of a cell."""

import collections
import dataclasses
from collections.abc import Hashable

import numpy as np

from rhosim.engine.steps.columns import Listed, Shared
from rhosim.engine.steps.definitions import Call
from rhosim.engine.steps.forms.per_replicate import PerReplicate
from rhosim.engine.steps.outputs import Data, Output

_MOST_REMEMBERED = 64  # cells, which is as many as a worker has in hand at once


class PerCell(PerReplicate):
    """It is called as for the first replicate, so it gives the same in every process."""

    def __init__(self) -> None:
        self._remembered: collections.OrderedDict[Hashable, Output] = collections.OrderedDict()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return PerCell, ()

    def run(self, call: Call) -> Output:
        values = {name: next(iter(column.each(1))) for name, column in call.columns.items()}
        key = call.stream.group, call.settled_by
        if key not in self._remembered:
            columns = {name: Listed([value]) for name, value in values.items()}
            self._remembered[key] = super().run(call._replace(replicates=np.zeros(1, np.int64), columns=columns))
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)
        once, replicates = self._remembered[key], call.replicates.tolist()
        warnings = [(replicate, text) for _, text in once.warnings for replicate in replicates]
        if once.errors:
            return dataclasses.replace(once, errors=dict.fromkeys(replicates, once.errors[0]), warnings=warnings)
        shared = {name: Shared(*column.each(1)) for name, column in once.data[0].columns.items()}
        return Output([Data(call.replicates, shared)], warnings=warnings)
