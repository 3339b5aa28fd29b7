"""How well people's traits are recovered from measures `x` with known errors `se`."""

from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.estimators.correlation import pair_moments
from rhosim.estimators.jit import Floats, jit_in_callers
from rhosim.estimators.traits import posterior_means
from rhosim.experiments.methods.pairs import floats
from rhosim.experiments.registry import REGISTRY


@REGISTRY.reduction("scanned_x", "scanned_se", form=COMPILED)
def first_people(x: Floats, se: Floats, trait: Floats) -> tuple[Floats, Floats]:
    return x[: len(trait)], se[: len(trait)]


@REGISTRY.estimator(form=COMPILED)
@jit_in_callers
def hierarchical(x: Floats, se: Floats, trait: Floats) -> float:
    """The correlation of the scanned people's traits with their posterior means, given everyone."""
    if not len(trait) <= len(x) == len(se):
        raise ValueError("`x` and `se` must have the same length, and `trait` at most that")
    return pair_moments(posterior_means(floats(x), floats(se), len(trait)), floats(trait))[0]


@REGISTRY.estimator(form=COMPILED)
def scanned_only(scanned_x: Floats, scanned_se: Floats, trait: Floats) -> float:
    """The same, given only the scanned people."""
    return hierarchical(scanned_x, scanned_se, trait)


@REGISTRY.estimator(form=COMPILED)
def unpooled(scanned_x: Floats, trait: Floats) -> float:
    """The correlation of their traits with their own measures."""
    return pair_moments(floats(scanned_x), floats(trait))[0]
