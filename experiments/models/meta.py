"""A meta-analysis: several studies of a correlation whose true value differs between them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.jit import Floats, Integers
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


UpToOne = Annotated[float, Ge(0.01), Le(1)]


@dataclass
class CorrectedParameters(Parameters):
    """As `meta`, with unreliable measures and a restricted range, and several correlations from each study."""

    rxx: UpToOne = 1.0
    ryy: UpToOne = 1.0
    sd_ratio: UpToOne = 1.0
    spread: Annotated[float, Ge(0), Le(1)] = 0.3
    reported: Annotated[float, Ge(0), Le(1)] = 1.0
    correlations: Annotated[int, Ge(1), Le(20)] = 1
    residual_r: Annotated[float, Ge(0), Le(1)] = 0.5


_ROWS = "study_r", "study_n", "study_id", "study_rxx", "study_ryy", "study_sd_ratio"
CORRECTED = REGISTRY.model(
    Model("corrected_studies", CorrectedParameters, {"rho": "rho"}, 125, _ROWS, Parameters.check)
)


@gives(CORRECTED, *_ROWS, form=VECTORISED)
def draw_corrected_studies(
    draws: Draws, rho: float, studies: int, n: int, tau: float, n_largest: int | None, rxx: float, ryy: float,
    sd_ratio: float, spread: float, reported: float, correlations: int, residual_r: float,
) -> tuple[Floats | Integers, ...]:  # fmt: skip
    """A study's reliabilities and SD ratio are the medians given, to a lognormal power, so that none passes 1."""
    shape = draws.size, studies
    sizes = np.broadcast_to(np.geomspace(n, n_largest or n, studies).round(), shape)
    true = np.tanh(np.arctanh(rho) + tau * draws.generator("true z").standard_normal(shape))
    powers = np.exp(spread * draws.generator("artefacts").standard_normal((3, *shape)))
    own = np.reshape([rxx, ryy, sd_ratio], (3, 1, 1)) ** powers
    restricted = true * own[2] / np.sqrt(1 - true**2 * (1 - own[2] ** 2))
    r = _with_each_criterion(draws, restricted * np.sqrt(own[0] * own[1]), sizes, correlations, residual_r)
    is_gap = draws.generator("gaps").random(own.shape) >= reported
    is_gap[..., 0] = False  # with no value at all there would be nothing to correct by
    of_studies = sizes, np.broadcast_to(np.arange(1, studies + 1), shape), *np.where(is_gap, np.nan, own)
    return r.reshape(draws.size, -1), *(np.repeat(column, correlations, axis=-1) for column in of_studies)


def _with_each_criterion(draws: Draws, rho: Floats, sizes: Floats, criteria: int, residual_r: float) -> Floats:
    """The r of one x with several criteria in the same people, whose residuals have a part in common."""
    rng, shape, sizes = draws.generator("people"), (*rho.shape, criteria), sizes[..., None]
    common, own = residual_r**0.5, (1 - residual_r) ** 0.5
    slope = common * rng.standard_normal(sizes.shape) + own * rng.standard_normal(shape)
    along_common = common * np.sqrt(rng.chisquare(sizes - 2)) + own * rng.standard_normal(shape)
    residual = along_common**2 + own**2 * rng.chisquare(sizes - 3, shape)
    parts = np.broadcast_arrays(rho[..., None], rng.chisquare(sizes - 1), slope, residual)
    return standard_scatter(*(part.flatten() for part in parts))[0].reshape(shape)
