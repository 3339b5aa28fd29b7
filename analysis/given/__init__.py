"""From what a user hands over to the values that an analysis takes."""
