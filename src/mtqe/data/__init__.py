"""Data sets, labels, error spans and synthetic errors. Nothing here needs torch."""
