"""`--contrast`: the two conditions whose difference is each measure's effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.given.options import by_variable, names_in
from rhosim.analysis.given.spellings import labelled
from rhosim.analysis.given.variables import others_among
from rhosim.engine.datafiles.cells import distinct
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError, nearest
from rhosim.estimators.jit import Flags, Integers


def contrasted(
    table: Table, condition: str, contrast: Any, names: Sequence[str], measure: Integers, has_value: Flags
) -> tuple[Table, Integers, Integers, list[str]]:
    """The rows that are in a contrast, their places, their values' signs, and each measure's contrast in words.

    `measure` and `has_value` have an entry for each value. A sign is 1 in the first condition and -1 in the second.
    """
    kinds, codes = distinct(table.labels(condition))
    table.refuse(kinds.is_null().to_numpy()[codes] & has_value.any(axis=1), condition, None, "is empty")
    contrasts = by_variable("contrast", contrast, names, may_be_for_all=True)
    signs, effects = np.zeros(measure.shape, np.int64), []
    for k, name in enumerate(names):
        own = as_typed("contrast", name, "FIRST,SECOND")
        if name not in contrasts:
            raise InputError(f"there is no contrast for {name}; add {own}")
        is_present = np.bincount(codes, (has_value & (measure == k)).any(axis=1), len(kinds)) > 0
        pair = _pair(contrasts[name], kinds)
        sign = np.zeros(len(kinds), np.int64)
        for label, is_it, value in zip(pair, labelled(kinds, pair), (1, -1), strict=True):
            if not (is_it & is_present).any():
                advice = nearest(label, kinds.filter(is_present))
                if is_it.any():
                    advice = f"it has {others_among(kinds, is_present) or 'no values'}. For its own contrast, add {own}"
                raise InputError(f"{table.name}: column '{condition}' has no '{label}' for {name}; {advice}")
            sign[is_it] = value
        signs += (measure == k) * sign[codes, np.newaxis]
        effects.append("{} less {}".format(*pair))
    others = np.count_nonzero(signs, axis=1) == 0
    if others.any():
        table = table.without(others, f"left out as {others_among(kinds, np.bincount(codes, others) > 0)}")
    return table, np.flatnonzero(~others), signs[~others], effects


def _pair(given: Any, kinds: pl.Series) -> list[str]:
    pair = names_in("contrast", given)
    if len(pair) == 2 and pair[0] != pair[1]:
        return pair
    example = "FIRST,SECOND"
    for place, letter in enumerate(pair[0] if len(pair) == 1 else ""):
        parts = [pair[0][:place].strip(), pair[0][place + 1 :].strip()]
        if not letter.isalnum() and all(map(np.any, labelled(kinds, parts))):
            example = ",".join(parts)
    raise InputError(
        f"a contrast is two different conditions with a comma between them, not '{','.join(pair):.80}'; "
        f"write {as_typed('contrast', '', example)}, or in Python a list"
    )
