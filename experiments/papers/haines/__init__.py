"""Haines."""
