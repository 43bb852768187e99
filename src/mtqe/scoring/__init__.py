"""Scoring: sources and translations in, estimates out in the same order."""
