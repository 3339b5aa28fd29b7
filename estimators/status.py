"""What a kernel says of its estimate. `STATUSES[code]` is the name that users see."""

import numpy as np
from numpy.typing import NDArray

OK, BOUNDARY, NOT_IDENTIFIED, NOT_CONVERGED = range(4)
MEANINGS = {
    "ok": "",
    "boundary": "the data drive the estimate to ±1, so rely on its interval",
    "not_identified": "the data do not determine this estimate",
    "not_converged": "the search found no maximum",
}
STATUSES = np.array(list(MEANINGS))


def named(codes: NDArray[np.int64]) -> NDArray[np.str_] | None:
    """None where all are well, which costs the engine nothing."""
    return STATUSES[codes] if codes.any() else None
