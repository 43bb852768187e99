"""The networks, and their folder on disk."""
