"""What a kernel says of its estimate. `STATUSES[code]` is the name that users see."""

import numpy as np
from numpy.typing import NDArray

OK, BOUNDARY, NOT_IDENTIFIED, NOT_CONVERGED = range(4)
STATUSES = np.array(["ok", "boundary", "not_identified", "not_converged"])


def named(codes: NDArray[np.int64]) -> NDArray[np.str_] | None:
    """None where all are well, which costs the engine nothing."""
    return STATUSES[codes] if codes.any() else None
