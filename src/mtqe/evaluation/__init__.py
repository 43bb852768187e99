"""Compare predictions with gold labels, and with each other."""
