"""Starting work on machines."""
