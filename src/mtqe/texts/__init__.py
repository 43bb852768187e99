"""Texts and their parts: error spans, edits, sentence alignment, normalisation and token arrays."""
