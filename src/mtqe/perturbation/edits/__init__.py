"""The functions that make each kind of error, which `kinds.KINDS` lists.

Each takes an `Editor` and returns the edits of one error, or none if the text has no place for it.
"""
