"""Halpern & Gureckis."""
