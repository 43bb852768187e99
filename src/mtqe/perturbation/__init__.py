"""Putting errors into good translations, to make labelled rows from parallel text."""
