"""Steps, and how they are joined and called."""
