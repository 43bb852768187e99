"""The one loop, its engines and its checkpoints."""
