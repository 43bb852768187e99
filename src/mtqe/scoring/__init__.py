"""Text in, ordered results out."""
