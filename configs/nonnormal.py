"""Pairs that break the normal model, for rhosim's own estimators to run on."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import rhosim

Shape = Literal["normal", "skewed", "heavy-tailed"]
Values = NDArray[np.float64]


def pairs(rng: np.random.Generator, rho: float, n: int, shape: Shape) -> tuple[Values, Values]:
    """Pairs with mean 0, variance 1 and correlation rho."""
    if shape == "skewed":  # y is linear in x, and both x and y's residual are gamma variables with a skewness of 1.4
        x, noise = (rng.gamma(2, size=(2, n)) - 2) / 2**0.5
    elif shape == "heavy-tailed":  # a bivariate t with 5 degrees of freedom
        x, noise = rng.standard_normal((2, n)) * np.sqrt(3 / rng.chisquare(5, n))
    else:
        x, noise = rng.standard_normal((2, n))
    return x, rho * x + (1 - rho**2) ** 0.5 * noise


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
