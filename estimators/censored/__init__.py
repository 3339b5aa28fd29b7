"""The correlation of censored pairs."""
