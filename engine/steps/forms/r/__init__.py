"""Steps that are written in R, and run in an R process of their own."""
