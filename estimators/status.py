"""What a kernel says of its estimate. `STATUSES[code]` is the name that users see."""

import numpy as np

OK, BOUNDARY, NOT_IDENTIFIED, NOT_CONVERGED = range(4)
STATUSES = np.array(["ok", "boundary", "not_identified", "not_converged"])
