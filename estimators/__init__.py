"""Numba kernels and closed forms: arrays in, arrays out."""
