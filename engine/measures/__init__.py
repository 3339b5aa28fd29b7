"""From estimates to accumulators, and from those to measures."""
