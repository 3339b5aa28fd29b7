"""The processes that tasks run in."""
