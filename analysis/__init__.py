"""A researcher's own data: read it, estimate from it, plan the next study."""
