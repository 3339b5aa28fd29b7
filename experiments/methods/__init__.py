"""The built-in estimators, and the reductions of rows to the statistics that they take."""
