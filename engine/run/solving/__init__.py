"""Finding the value of a parameter at which a measure meets its target."""
