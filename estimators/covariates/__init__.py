"""Correlations with covariates."""
