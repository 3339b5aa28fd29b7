"""A results folder and its files."""
