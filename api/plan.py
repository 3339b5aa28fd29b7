"""Planning a study: `budget`, `trials`, `censored` and `fit`. Each answer is checked by simulation."""

from rhosim.analysis.plans.budget import budget
from rhosim.analysis.plans.censored import censored
from rhosim.analysis.plans.checking import Plan
from rhosim.analysis.plans.fit import fit
from rhosim.analysis.plans.trials import trials

__all__ = ["Plan", "budget", "censored", "fit", "trials"]
