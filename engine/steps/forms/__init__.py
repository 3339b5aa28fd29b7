"""The ways in which a step is called."""
