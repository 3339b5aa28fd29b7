"""The estimators on a user's own data."""
