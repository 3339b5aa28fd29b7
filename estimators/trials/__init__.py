"""The correlation of true scores that are seen through noisy trials."""
