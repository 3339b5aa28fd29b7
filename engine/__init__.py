"""Spec to cells to tasks to accumulators to Parquet. The engine knows no paper and no correlation."""
