"""The built-in models, by name."""

from rhosim.experiments.models import censored, group_regression, missing, resample, selection, trait_recovery, trials

MODELS = {
    module.MODEL.name: module.MODEL
    for module in (missing, resample, trait_recovery, group_regression, censored, trials, selection)
}
