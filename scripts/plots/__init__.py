"""Plots of any study, and what all figures share."""
