"""Brannick, Hall & Liu."""
