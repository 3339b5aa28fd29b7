"""Barchard & Russell."""
