"""The built-in models, which draw data."""
