"""Labelled pairs: reading them, and the scale and direction of their label."""
