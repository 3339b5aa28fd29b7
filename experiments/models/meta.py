"""A meta-analysis: several studies of a correlation whose true value differs between them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.jit import Floats
from rhosim.experiments.models.normal_samples import standard_scatter
from rhosim.experiments.models.parameters import MOST_PEOPLE
from rhosim.experiments.registry import REGISTRY

People = Annotated[int, Ge(4), Le(MOST_PEOPLE)]


@dataclass
class Parameters:
    """Each study's true Fisher's z is normal around that of rho, with SD tau. Their sizes run from n to n_largest."""

    rho: Annotated[float, Gt(-1), Lt(1)]
    studies: Annotated[int, Ge(2), Le(10_000)]
    n: People
    tau: Annotated[float, Ge(0), Le(2)] = 0.0
    n_largest: People | None = None

    def check(self) -> None:
        if self.n_largest is not None and self.n_largest < self.n:
            raise ValueError("n_largest must be at least n")


MODEL = REGISTRY.model(Model("meta", Parameters, {"rho": "rho"}, 500, ("study_r", "study_n"), Parameters.check))


@gives(MODEL, "study_r", "study_n", form=VECTORISED)
def draw_studies(
    draws: Draws, rho: float, studies: int, n: int, tau: float, n_largest: int | None
) -> tuple[Floats, Floats]:
    """The sizes are evenly spaced on a logarithmic scale, and each r is that of normal pairs."""
    shape = draws.size, studies
    sizes = np.broadcast_to(np.geomspace(n, n_largest or n, studies).round(), shape)
    true = np.tanh(np.arctanh(rho) + tau * draws.generator("true z").standard_normal(shape))
    sxx = draws.generator("sxx").chisquare(sizes - 1)
    slope, residual = draws.generator("slope").standard_normal(shape), draws.generator("residual").chisquare(sizes - 2)
    r, _ = standard_scatter(true.ravel(), sxx.ravel(), slope.ravel(), residual.ravel())
    return r.reshape(shape), sizes
