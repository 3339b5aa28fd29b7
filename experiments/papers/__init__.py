"""The papers' claims, examples and data."""
