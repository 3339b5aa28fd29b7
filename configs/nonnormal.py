"""Pairs that break the normal model, for rhosim's own estimators to run on."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import rhosim

Shape = Literal["normal", "skewed", "heavy-tailed"]
Values = NDArray[np.float64]
# Each has mean 0 and SD 1. The heavy-tailed one has the kurtosis of a t with 5 degrees of freedom.
MARGINS = {"normal": rhosim.shaped(0, 0), "skewed": rhosim.shaped(1.4, 3), "heavy-tailed": rhosim.shaped(0, 6)}


def pairs(rng: np.random.Generator, rho: float, n: int, shape: Shape) -> tuple[Values, Values]:
    x, y = rhosim.correlated(rng, n, rho, [MARGINS[shape]] * 2).T
    return x, y


@rhosim.model(truth="rho")
def censored_pairs(
    rng: np.random.Generator,
    rho: float,
    n: int,
    shape: Shape = "normal",
    left: float = 0.0,
    cuts: list[float] | None = None,
) -> dict[str, Any]:
    """Censored on the left, or with `cuts` recorded only as ordered categories."""
    data: dict[str, Values] = {}
    for name, values in zip("xy", pairs(rng, rho, n, shape), strict=True):
        recorded, low, high = rhosim.censor(values, left)
        if cuts:
            edges, category = np.array([-np.inf, *cuts, np.inf]), np.searchsorted(cuts, values)
            recorded, low, high = category.astype(float), edges[category], edges[category + 1]
        data |= {name: recorded, f"{name}_low": low, f"{name}_high": high}
    return data


@rhosim.model(truth="rho")
def extra_people(
    rng: np.random.Generator,
    rho: float,
    n_xy: int,
    n_x: int,
    shape: Shape = "normal",
    shift: float = 0.0,
    scale: float = 1.0,
) -> dict[str, Any]:
    """The people with x only may come from a population with another mean or SD."""
    x, y = pairs(rng, rho, n_xy + n_x, shape)
    return {"x": x[:n_xy], "y": y[:n_xy], "x_extra": shift + scale * x[n_xy:]}
