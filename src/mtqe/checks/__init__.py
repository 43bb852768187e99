"""Checks of a translation that need no model, and so no torch."""
