"""`jit=True`: a step that Numba compiles, and calls for a whole window in one compiled loop."""
