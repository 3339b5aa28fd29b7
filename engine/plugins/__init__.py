"""Users' own models and estimators."""
